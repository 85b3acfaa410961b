package user

import (
	"reflect"
	"strconv"
	"strings"
	"testing"
)

type record struct {
	source      string
	make, check any
	values      map[string]int
}

// reach calls use with what a path leads to, through fields and methods alike, and stores it back.
func reach(v reflect.Value, path []string, use func(reflect.Value)) {
	if len(path) == 0 {
		use(v)
		return
	}
	if i, err := strconv.Atoi(path[0]); err == nil {
		reach(v.Index(i), path[1:], use)
		return
	}
	name := strings.ToUpper(path[0])
	if field := v.FieldByName(name); field.IsValid() {
		reach(field, path[1:], use)
		return
	}
	got := v.Addr().MethodByName(name).Call(nil)[0]
	if got.Kind() == reflect.Pointer {
		reach(got.Elem(), path[1:], use)
		return
	}
	copied := addressable(got)
	reach(copied, path[1:], use)
	v.Addr().MethodByName("Set" + name).Call([]reflect.Value{copied})
}

func addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func number(n int, t reflect.Type) reflect.Value {
	if t.Kind() == reflect.Bool {
		return reflect.ValueOf(n != 0)
	}
	return reflect.ValueOf(n).Convert(t)
}

func TestRecords(t *testing.T) {
	for _, c := range cases {
		made := addressable(reflect.ValueOf(c.make).Call(nil)[0])
		own := reflect.New(made.Type()).Elem()
		for path, value := range c.values {
			steps := strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) })
			reach(own, steps, func(v reflect.Value) { v.Set(number(value, v.Type())) })
			reach(made, steps, func(v reflect.Value) {
				if !v.Equal(number(value, v.Type())) {
					t.Errorf("%s: %s came as %v, expected %d", c.source, path, v, value)
				}
			})
		}
		check := reflect.ValueOf(c.check)
		var args []reflect.Value
		for i := range check.Type().NumIn() - 3 {
			args = append(args, number(i, check.Type().In(i)))
		}
		if check.Call(append(args, own, reflect.ValueOf(int64(100)), reflect.ValueOf(101.0)))[0].Int() != 1 {
			t.Errorf("%s did not arrive whole in %v", c.source, check.Type())
		}
	}
}
