package table_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/client"
	"flightd/internal/fault"
	"flightd/internal/table"
)

// TestNoOperationRunsWithoutAPrincipal finds the operations by reflection, so it covers new ones.
func TestNoOperationRunsWithoutAPrincipal(t *testing.T) {
	s := filled(t)
	s.Stop()
	db, err := table.Open(t.Context(), s.Options)
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	require.Empty(t, db.List(t.Context()))

	// These fields take each request past its checks of form.
	fields := object{"Table": "t", "Transaction": "x", "Held": []string{"x"}}
	schema := client.EncodeSchema(arrow.NewSchema([]arrow.Field{{Name: "x", Type: arrow.PrimitiveTypes.Int8}}, nil))
	more := map[string]object{
		"Create": {"Schema": schema}, "Alter": {"ClusterBy": table.Names{}}, "Restore": {"Version": new(int64(1))},
		"Delete": {"Where": "true"}, "Update": {"Where": "true", "Set": table.Pairs{{Name: "v", Text: "1"}}},
	}
	for method, call := range reflect.ValueOf(db).Methods() {
		switch method.Name {
		case "Close", "MaxBatchBytes", "Memory", "Metrics", "List": // List is above, and the others serve no call.
			continue
		}
		require.True(t, call.Type().NumIn() > 0 && call.Type().In(0) == reflect.TypeFor[context.Context](), "%s cannot know its caller", method.Name)
		arguments := []reflect.Value{reflect.ValueOf(t.Context())}
		for i := 1; i < call.Type().NumIn(); i++ {
			arguments = append(arguments, valueWith(call.Type().In(i), fields, more[method.Name]))
		}
		results := call.Call(arguments)
		err, _ := results[len(results)-1].Interface().(error)
		require.ErrorIs(t, err, fault.ErrUnauthenticated, method.Name)
	}
}

func valueWith(t reflect.Type, sets ...object) reflect.Value {
	v := reflect.New(t).Elem()
	for _, fields := range sets {
		for name, value := range fields {
			if t.Kind() == reflect.Struct && v.FieldByName(name).IsValid() {
				v.FieldByName(name).Set(reflect.ValueOf(value))
			}
		}
	}
	return v
}
