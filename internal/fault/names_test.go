package fault

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHintOnlyWhereNear(t *testing.T) {
	known := []string{"lower", "DROP", "null", "events", "name", "id", "region", "dbo.sales", "CLUSTER"}
	for name, want := range map[string]string{
		"lowr": "lower", "naem": "name", "idd": "id", "ID": "id", "regoin": "region", "event": "events",
		"sales": "dbo.sales", "clustered": "CLUSTER", "dorp": "DROP",
	} {
		assert.Equal(t, `; did you mean "`+want+`"?`, Hint(name, known), name)
	}
	for _, name := range []string{"now", "COPY", "UUID", "lineitem", "x", "i", "", "label", "power_w"} {
		assert.Empty(t, Hint(name, known), name)
	}
}
