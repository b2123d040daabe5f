package value_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/value"
)

func TestParseType(t *testing.T) {
	for spelling, want := range map[string]string{
		"BIGINT": "int64", " double  precision ": "float64", "VARCHAR(20)": "utf8", "NUMERIC(12, 2)": "decimal(12, 2)",
		"decimal(50)": "decimal256(50, 0)", "timestamp[ms, tz=Europe/Paris]": "timestamp[ms, tz=Europe/Paris]",
		"TIMESTAMP WITH TIME ZONE": "timestamp[us, tz=UTC]", "timestamp(s, +01:00)": "timestamp[s, tz=+01:00]",
		"int8": "int8", "HUGEINT": "decimal(38, 0)", "UUID": "fixed_size_binary[16]", "JSON": "utf8", "INTERVAL": "duration[us]",
		"STRING(5)": "utf8", "month_day_nano_interval": "month_day_nano_interval",
		// Those that messages suggest.
		"timestamp(us, UTC)": "timestamp[us, tz=UTC]", "duration(ms)": "duration[ms]", "time32(s)": "time32[s]",
	} {
		got, err := value.ParseType(spelling)
		require.NoError(t, err)
		require.Equal(t, want, got.String())
	}
	for _, bad := range []string{
		"", "bigin", "decimal(2,3)", "decimal(99)", "time32[ns]", "timestamp[us, tz=Mars]", "list<int64>",
		"timestamp[us, tz=Local]", "fixed_size_binary(0)", "int(3)",
	} {
		_, err := value.ParseType(bad)
		require.ErrorIs(t, err, fault.ErrInvalid, bad)
	}
}
