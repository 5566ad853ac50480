package kube

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// stored is one version of an object as the API server sent it, and never changes. Most
// versions are never read, so only the metadata is decoded until someone asks for more.
type stored struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// text is the object in JSON, without its managedFields.
	text []byte
	// claimed means that Tidegate was among its managers.
	claimed bool
	// views holds what each View has made of it.
	views sync.Map
}

// lenient leaves out checks that the API server has made.
var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// unmarshal is several times as fast as encoding/json, and tells upper case from lower as Kubernetes does.
func unmarshal[T any](text []byte, into *T) error {
	return jsonv2.Unmarshal(text, into, lenient)
}

func decode[T any](text []byte) (*T, error) {
	var typed T
	return &typed, unmarshal(text, &typed)
}

func decodeAll[T any](found []*stored) (objects []*T, err error) {
	objects = make([]*T, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		objects[i], err = decode[T](found[i].text)
	}
	return objects, err
}

func (s *stored) UnmarshalJSON(text []byte) error {
	var head struct {
		Metadata struct {
			metav1.ObjectMeta
			ManagedFields jsontext.Value `json:"managedFields"`
		} `json:"metadata"`
	}
	if err := unmarshal(text, &head); err != nil {
		return err
	}
	s.ObjectMeta = head.Metadata.ObjectMeta
	s.claimed = bytes.Contains(head.Metadata.ManagedFields, []byte(`"manager":"`+Manager+`"`))
	// They are half of most objects.
	if before, after, found := bytes.Cut(text, append([]byte(`"managedFields":`), head.Metadata.ManagedFields...)); found && len(head.Metadata.ManagedFields) > 0 {
		s.text = slices.Concat(before, []byte(`"managedFields":null`), after)
	} else {
		s.text = bytes.Clone(text)
	}
	return nil
}

// DeepCopyObject has no need to copy what never changes.
func (s *stored) DeepCopyObject() runtime.Object { return s }

// revision orders the versions of all objects of one kind. It is 0 if the API server's are no numbers.
func revision(resourceVersion string) uint64 {
	number, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return number
}

// WrittenAfter reports whether one object was last written after another, as far as their resourceVersions tell.
func WrittenAfter(one, other metav1.Object) bool {
	return revision(one.GetResourceVersion()) > revision(other.GetResourceVersion())
}

// storedList is the answer to a LIST.
type storedList struct {
	metav1.TypeMeta
	metav1.ListMeta `json:"metadata"`
	Items           []*stored `json:"items"`
}

func (l *storedList) DeepCopyObject() runtime.Object {
	return &storedList{ListMeta: l.ListMeta, Items: slices.Clone(l.Items)}
}
