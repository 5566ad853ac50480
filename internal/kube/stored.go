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

	mu sync.Mutex
	// made holds what readers have made of it. There are too few for a map.
	made []product
}

type product struct{ key, value any }

// once returns what a function makes of an object, and keeps that under a key.
func once[V any](object *stored, key any, read func(*stored) (*V, error)) (*V, error) {
	object.mu.Lock()
	made := object.made
	object.mu.Unlock()
	for _, p := range made {
		if p.key == key {
			return p.value.(*V), nil
		}
	}
	value, err := read(object)
	if err == nil {
		object.mu.Lock()
		defer object.mu.Unlock()
		object.made = append(object.made, product{key, value})
	}
	return value, err
}

// copier is a type that is copied several times as fast as it is decoded.
type copier[T any] interface{ DeepCopy() *T }

func decodeText[T any](object *stored) (*T, error) { return decode[T](object.text) }

// shared returns an object as a T that nobody may change. A copier is decoded only once.
func shared[T any](object *stored) (*T, error) {
	var key *T
	if _, copies := any(key).(copier[T]); copies {
		return once(object, key, decodeText[T])
	}
	return decodeText[T](object)
}

// private returns an object as a T of the caller's own.
func private[T any](object *stored) (*T, error) {
	typed, err := shared[T](object)
	if original, copies := any(typed).(copier[T]); copies && err == nil {
		return original.DeepCopy(), nil
	}
	return typed, err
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
		objects[i], err = private[T](found[i])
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
