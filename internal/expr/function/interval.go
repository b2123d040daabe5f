package function

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var monthsPattern = regexp.MustCompile(`(?i)([+-]?[\d.]+) *([a-z]+)[, ]*`)

// CutMonths takes the amounts of months, years and the like out of an interval's text, such as
// '1 year 2 days'. It returns their sum and the rest of the text, which is all of it if there are none.
func CutMonths(text string) (months int64, rest string, err error) {
	var sum float64
	rest = monthsPattern.ReplaceAllStringFunc(text, func(item string) string {
		m := monthsPattern.FindStringSubmatch(item)
		amount, err := strconv.ParseFloat(m[1], 64)
		unit := Parts[strings.ToLower(m[2])]
		if err != nil || unit.Months == 0 {
			return item
		}
		sum += amount * float64(unit.Months)
		return ""
	})
	if sum != math.Trunc(sum) || math.Abs(sum) > math.MaxInt32 {
		return 0, "", fmt.Errorf("the interval %.40q must have a whole number of months, at most %d", text, math.MaxInt32)
	}
	return int64(sum), rest, nil
}
