package golden

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// filled returns a T in which no field is empty, since no real run sets them all.
func filled[T any](t *testing.T) (value T) {
	fill(t, reflect.ValueOf(&value).Elem(), "value")
	return value
}

func fill(t *testing.T, value reflect.Value, name string) {
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Date(2026, time.March, 4, 5, 6, 7, 8, time.UTC)))
	case value.Type() == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte(`{"large":9007199254740993,"list":[true,null,1.50]}`))
	case kind == reflect.Struct:
		for i := range value.NumField() {
			if field := value.Type().Field(i); (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" {
				fill(t, value.Field(i), field.Name)
			}
		}
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(t, value.Elem(), name)
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(t, value.Index(0), name)
	case kind == reflect.Map:
		key, item := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(t, key, "Key")
		fill(t, item, name)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, item)
	case kind == reflect.String:
		value.SetString("some " + name)
	case kind == reflect.Bool:
		value.SetBool(true)
	// Every stored enumeration has a 1.
	case value.CanInt():
		value.SetInt(1)
	case value.CanUint():
		value.SetUint(1)
	default:
		require.FailNow(t, "cannot fill a field", "%s is a %s", name, value.Type())
	}
}
