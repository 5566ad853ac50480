package model

import (
	"hash/maphash"
	"math"
	"math/bits"
	"reflect"
	"time"
)

var seed = maphash.MakeSeed()

// Fingerprint stands for some values: it differs if anything in them does. Taking one
// costs far less than encoding or copying them. It means nothing in another process.
type Fingerprint struct {
	hash uint64
	// weight is roughly how many bytes the values take as JSON.
	weight int
}

// With returns the fingerprint with one more value, and all that it points to, taken in.
func With[T any](f Fingerprint, value *T) Fingerprint {
	f.walk(reflect.ValueOf(value))
	return f
}

// Weigh returns roughly how many bytes a value takes as JSON.
func Weigh[T any](value *T) int { return With(Fingerprint{}, value).weight }

// Also returns the fingerprint with one more condition taken in.
func (f Fingerprint) Also(condition bool) Fingerprint {
	f.mix(0)
	if condition {
		f.mix(1)
	}
	return f
}

func (f *Fingerprint) mix(word uint64) {
	high, low := bits.Mul64(f.hash^word^0xa0761d6478bd642f, 0xe7037ed1a0b428db)
	f.hash = high ^ low
}

func (f *Fingerprint) walk(value reflect.Value) {
	f.weight += 8
	switch value.Kind() {
	case reflect.Bool:
		*f = f.Also(value.Bool())
	case reflect.String:
		f.weight += value.Len()
		f.mix(maphash.String(seed, value.String()))
	case reflect.Float32, reflect.Float64:
		f.mix(math.Float64bits(value.Float()))
	case reflect.Pointer, reflect.Interface:
		*f = f.Also(value.IsNil())
		if !value.IsNil() {
			f.walk(value.Elem())
		}
	case reflect.Struct:
		f.walkStruct(value)
	case reflect.Slice, reflect.Array, reflect.Map:
		f.walkItems(value)
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		f.mix(uint64(value.Int()))
	default:
		f.mix(value.Uint())
	}
}

func (f *Fingerprint) walkStruct(value reflect.Value) {
	if value.Type() == reflect.TypeFor[time.Time]() {
		at, _ := reflect.TypeAssert[time.Time](value)
		f.mix(uint64(at.Unix()))
		f.mix(uint64(at.Nanosecond()))
		return
	}
	for i := range value.NumField() { //nolint:modernize // Fields also builds a description of each, which is far slower.
		f.walk(value.Field(i))
	}
}

func (f *Fingerprint) walkItems(value reflect.Value) {
	f.mix(uint64(value.Len()))
	switch {
	case value.Len() == 0:
		*f = f.Also(value.IsZero()) // JSON tells null from empty.
	case value.Kind() == reflect.Map:
		// Entries come in any order, so theirs are added up.
		var sum uint64
		for entry := value.MapRange(); entry.Next(); {
			var one Fingerprint
			one.walk(entry.Key())
			one.walk(entry.Value())
			sum, f.weight = sum+one.hash, f.weight+one.weight
		}
		f.mix(sum)
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8:
		f.weight += value.Len()
		f.mix(maphash.Bytes(seed, value.Bytes()))
	default:
		for i := range value.Len() {
			f.walk(value.Index(i))
		}
	}
}
