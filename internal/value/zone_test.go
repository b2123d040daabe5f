package value_test

import (
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/value"
)

func TestOffsetsAgreeWithPackageTime(t *testing.T) {
	for _, name := range []string{"America/New_York", "Europe/Dublin", "Africa/Casablanca", "Australia/Lord_Howe", "Pacific/Apia", "-03:30"} {
		zone, err := value.ZoneOf(&arrow.TimestampType{TimeZone: name})
		require.NoError(t, err)
		from, to := time.Date(1800, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
		instants := zone.Changes(from, to)
		for at := from; at < to; at += 100 * 86_400 {
			instants = append(instants, at)
		}
		for _, instant := range instants {
			for _, at := range []int64{instant - 1, instant} {
				_, want := time.Unix(at, 0).In(zone.Location).Zone()
				// A local time that comes twice is the first of its instants.
				local := zone.Local(value.Int(at))
				back := zone.Instant(local)
				if zone.Offset(at) != int64(want) || back.Seconds() > at || zone.Local(back) != local {
					require.Failf(t, "wrong offset", "%s at %d", name, at)
				}
			}
		}
	}
}
