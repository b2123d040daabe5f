package vec

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// The canonical extension types that flightd understands. Like all others, they travel as a field's metadata.
const (
	UUIDExtension = "arrow.uuid"
	JSONExtension = "arrow.json"
)

// commentKey is the field metadata that holds a column's comment, as in Spark.
const commentKey = "comment"

// UUID is the plain type of UUIDs. It equals any other fixed_size_binary[16], since they are stored and compared
// alike. Only their text differs, and the code that reads or writes text tests for this very pointer.
var UUID arrow.DataType = &arrow.FixedSizeBinaryType{ByteWidth: 16}

// PlainOf is Plain for a field, whose metadata may say that it holds UUIDs.
func PlainOf(field arrow.Field) arrow.DataType {
	plain := Plain(field.Type)
	if Extension(field) == UUIDExtension && arrow.TypeEqual(plain, UUID) {
		return UUID
	}
	return plain
}

// IsJSON reports whether a field holds JSON text.
func IsJSON(field arrow.Field) bool {
	return Extension(field) == JSONExtension && Plain(field.Type).ID() == arrow.STRING
}

// Extension returns the name of a field's extension type, or "".
func Extension(field arrow.Field) string {
	name, _ := field.Metadata.GetValue(ipc.ExtensionTypeKeyName)
	return name
}

// WithExtension gives a field an extension type that has no parameters.
func WithExtension(field arrow.Field, name string) arrow.Field {
	return withMetadata(withMetadata(field, ipc.ExtensionTypeKeyName, name), ipc.ExtensionMetadataKeyName, "")
}

// DeclareUUIDs reverses PlainOf: it gives the extension type to each UUID within a field.
func DeclareUUIDs(field arrow.Field) arrow.Field {
	return MapFields(field, func(f arrow.Field) arrow.Field {
		if f.Type == UUID && Extension(f) == "" {
			return WithExtension(f, UUIDExtension)
		}
		return f
	})
}

// Comment returns a field's comment, or "".
func Comment(field arrow.Field) string {
	comment, _ := field.Metadata.GetValue(commentKey)
	return comment
}

// WithComment gives a field a comment or, for "", none.
func WithComment(field arrow.Field, comment string) arrow.Field {
	if comment == "" {
		return withoutMetadata(field, commentKey)
	}
	return withMetadata(field, commentKey, comment)
}

func withMetadata(field arrow.Field, key, value string) arrow.Field {
	others := withoutMetadata(field, key).Metadata
	field.Metadata = arrow.NewMetadata(append(slices.Clip(others.Keys()), key), append(slices.Clip(others.Values()), value))
	return field
}

func withoutMetadata(field arrow.Field, key string) arrow.Field {
	if i := field.Metadata.FindKey(key); i >= 0 {
		keys, values := slices.Clone(field.Metadata.Keys()), slices.Clone(field.Metadata.Values())
		field.Metadata = arrow.NewMetadata(slices.Delete(keys, i, i+1), slices.Delete(values, i, i+1))
	}
	return field
}
