package document

import (
	"encoding/base64"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tidegate/tidegate/rollout"
)

const (
	// maxEventSize leaves room for a document of MaxSize in base64 or with its quotes escaped.
	maxEventSize = 2 * MaxSize
	maxIDLength  = 256
	maxSource    = 1024
)

// Envelope is one request. ID and Source are set if it came as a CloudEvent.
type Envelope struct {
	Parsed
	ID, Source string
}

// Request reads exactly one document, bare or as the data of a structured CloudEvent.
// With any problem the document is empty, but ID and Source are kept so that the sender can be answered.
func Request(data []byte) (Envelope, []rollout.Problem) {
	if len(data) > maxEventSize {
		return Envelope{}, tooLarge(0)
	}
	root, problems := readOne(data, maxEventSize)
	if problems != nil {
		return Envelope{}, problems
	}
	var envelope Envelope
	if attribute(root, "specversion") != nil {
		envelope.ID, envelope.Source = attributeText(root, "id", maxIDLength), attributeText(root, "source", maxSource)
		root, problems = unwrap(root, envelope.ID)
	} else if len(data) > MaxSize {
		problems = tooLarge(root.Line)
	}
	if problems == nil {
		envelope.Parsed, _, problems = parseNode(root)
	}
	return envelope, problems
}

// Action returns the action that a request names, or "". Unlike Request, it checks nothing and expands nothing.
func Action(data []byte) rollout.Action {
	root, problems := readOne(data, maxEventSize)
	if problems == nil && attribute(root, "specversion") != nil {
		root, problems = unwrap(root, "any")
	}
	if problems != nil {
		return ""
	}
	return rollout.Action(attributeText(root, "action", maxIDLength))
}

func readOne(data []byte, limit int) (*yaml.Node, []rollout.Problem) {
	roots, problems := read(data, limit)
	if problems != nil {
		return nil, problems
	}
	if len(roots) > 1 {
		return nil, problemf(roots[1].Line, "", "a request is one document, and this has %d: send each by itself", len(roots))
	}
	return roots[0], nil
}

// unwrap returns the document in a CloudEvent. Attributes that are not needed, extensions among them, are ignored.
func unwrap(event *yaml.Node, id string) (*yaml.Node, []rollout.Problem) {
	version, data, encoded := attribute(event, "specversion"), attribute(event, "data"), attribute(event, "data_base64")
	switch {
	case version.Value != "1.0":
		return nil, problemf(version.Line, "specversion", "%s is not supported: send a CloudEvent of version 1.0", describe(version))
	case id == "":
		return nil, problemf(event.Line, "id", "a CloudEvent needs an id: give it one of 1 to %d bytes", maxIDLength)
	case count(event, "id") > 1, count(event, "data")+count(event, "data_base64") != 1:
		return nil, problemf(event.Line, "data", "a CloudEvent needs one id and one document: put the document in either data or data_base64")
	case encoded != nil:
		decoded, err := base64.StdEncoding.DecodeString(encoded.Value)
		if err != nil {
			return nil, problemf(encoded.Line, "data_base64", "%v: use standard base64, with padding", err)
		}
		return readOne(decoded, MaxSize)
	case data.Kind == yaml.ScalarNode:
		return readOne([]byte(data.Value), MaxSize)
	}
	return data, nil
}

// attributes returns the values, other than null, that an event has under a name.
func attributes(event *yaml.Node, name string) []*yaml.Node {
	if event.Kind != yaml.MappingNode {
		return nil
	}
	var values []*yaml.Node
	for pair := range slices.Chunk(event.Content, 2) {
		if value := resolve(pair[1]); pair[0].Value == name && !isNull(value) {
			values = append(values, value)
		}
	}
	return values
}

func count(event *yaml.Node, name string) int { return len(attributes(event, name)) }

func attribute(event *yaml.Node, name string) *yaml.Node {
	if values := attributes(event, name); len(values) > 0 {
		return values[0]
	}
	return nil
}

// attributeText returns "" for an attribute that is missing or too long to keep.
func attributeText(event *yaml.Node, name string, limit int) string {
	if value := attribute(event, name); value != nil && len(value.Value) <= limit {
		return value.Value
	}
	return ""
}
