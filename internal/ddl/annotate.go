package ddl

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/conform/evolve"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// maxCommentBytes keeps comments from filling the schema, which every scan sends in one message.
const maxCommentBytes = 16 << 10

// Comment gives a column or a struct's field a comment or, with no text, none.
type Comment struct{ Column, Text string }

// annotate makes the changes that leave the columns' values and types alone.
func (a Alteration) annotate(d *snapshot.Definition) error {
	for _, name := range a.DropNotNull {
		if err := changeField(d, name, func(f arrow.Field) arrow.Field { f.Nullable = true; return f }); err != nil {
			return err
		}
	}
	for _, c := range a.Comments {
		if len(c.Text) > maxCommentBytes {
			return fault.Invalid("a comment may have %d bytes, and that of column %q has %d", maxCommentBytes, c.Column, len(c.Text))
		}
		if err := changeField(d, c.Column, func(f arrow.Field) arrow.Field { return vec.WithComment(f, c.Text) }); err != nil {
			return err
		}
	}
	return nil
}

// changeField gives the definition a schema in which change has altered a column or a struct's field.
func changeField(d *snapshot.Definition, name string, change func(arrow.Field) arrow.Field) error {
	part, err := evolve.FindPart(d.Schema, name)
	if err != nil {
		return err
	} else if part != nil {
		d.Schema, err = evolve.Annotate(d.Schema, part, change)
		return err
	}
	return changeColumns(d, []string{name}, func(_ int, c *snapshot.Column) error {
		c.Field = change(c.Field)
		return nil
	})
}

// checkExtension refuses a widening that asks for UUID or JSON where the column has another type, or for plain text
// in place of JSON. It would change neither.
func checkExtension(have, wider arrow.Field) error {
	name := value.TypeName(wider)
	if name != value.TypeName(have) && (name != wider.Type.String() || vec.IsJSON(have)) {
		return fault.Invalid("column %q cannot be widened to %s; use CREATE OR REPLACE TABLE ... AS SELECT, with a CAST of that column",
			have.Name, name)
	}
	parts, widerParts := vec.Children(have.Type), vec.Children(wider.Type)
	for i := 0; i < len(parts) && len(parts) == len(widerParts); i++ {
		parts[i].Name = have.Name
		if err := checkExtension(parts[i], widerParts[i]); err != nil {
			return err
		}
	}
	return nil
}

// sets reports whether the alteration gives a property a value.
func (a Alteration) sets(property string) bool {
	for name, given := range a.Properties {
		if strings.EqualFold(name, property) && given != nil {
			return true
		}
	}
	return false
}

// newName checks the table's new name and the caller's right to it. It returns "" if the name stays.
func (a Alteration) newName(ctx context.Context) (snapshot.Operation, string, error) {
	if a.RenameTo == nil {
		return snapshot.Alter, "", nil
	} else if strings.TrimSpace(*a.RenameTo) == "" {
		return "", "", fault.Invalid("the table's new name is empty")
	}
	_, err := txn.Authorize(ctx, auth.Admin, *a.RenameTo)
	return snapshot.Rename, *a.RenameTo, err
}
