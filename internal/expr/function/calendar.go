// Package function has the logic of SQL's scalar functions, on plain Go values and as DuckDB defines them.
// It knows nothing of types, nulls or columns: package expr binds the functions to those.
//
// A time is a local time in whole seconds since 1970-01-01 00:00, in the Gregorian calendar. Year 0 is 1 BC.
package function

// Lengths of time, in seconds.
const (
	Minute = 60
	Hour   = 60 * Minute
	Day    = 24 * Hour
	Week   = 7 * Day
)

// The calendar repeats every 400 years. Dates are counted from a March 1 that is so many of these cycles
// back that every count is positive, and so that a leap day is the last of its year.
const (
	cycleDays   = 146_097
	cyclesBack  = 1 << 31
	daysTo1970  = cyclesBack*cycleDays + 719_468
	yearsToZero = cyclesBack * 400
)

// FloorDiv divides by a positive number, and rounds down.
func FloorDiv(n, by int64) int64 {
	sign := n >> 63
	return int64(uint64(n^sign)/uint64(by)) ^ sign
}

func floorMod(n, by int64) int64 { return n - FloorDiv(n, by)*by }

// civil returns the date of a time. It needs no table and no branch, unlike a time.Time.
func civil(t int64) (year, month, day int64) {
	quarterDays := 4*uint64(FloorDiv(t, Day)+daysTo1970) + 3
	century, inCentury := quarterDays/cycleDays, quarterDays%cycleDays|3
	fifthDays := 5*(inCentury%1461/4) + 2
	sinceJanuary := fifthDays/153 + 2
	year = int64(100*century+inCentury/1461+sinceJanuary/12) - yearsToZero
	return year, int64(sinceJanuary%12) + 1, int64(fifthDays%153/5) + 1
}

// months returns the number of a time's month, where January of year 0 is 0.
func months(t int64) int64 {
	year, month, _ := civil(t)
	return 12*year + month - 1
}

// monthStart reverses months.
func monthStart(months int64) int64 {
	sinceMarch := uint64(months - 2 + 12*yearsToZero)
	year, month := sinceMarch/12, sinceMarch%12
	return (int64(365*year+year/4-year/100+year/400+(153*month+2)/5) - daysTo1970) * Day
}

// AddMonths keeps the time of day and the day of the month, or takes the last day of a month that is too short.
func AddMonths(t, n int64) int64 {
	from := months(t)
	midnight := min(monthStart(from+n)+t-floorMod(t, Day)-monthStart(from), monthStart(from+n+1)-Day)
	return midnight + floorMod(t, Day)
}

// Midnights returns the starts of the days after from, and up to to.
func Midnights(from, to int64) (midnights []int64) {
	for t := from - floorMod(from, Day) + Day; t <= to; t += Day {
		midnights = append(midnights, t)
	}
	return midnights
}

// LastDay returns the start of the last day of a time's month.
func LastDay(t int64) int64 { return monthStart(months(t)+1) - Day }

func year(t int64) int64 {
	year, _, _ := civil(t)
	return year
}

func month(t int64) int64 {
	_, month, _ := civil(t)
	return month
}

func day(t int64) int64 {
	_, _, day := civil(t)
	return day
}

func dayOfYear(t int64) int64 { return (t-monthStart(12*year(t)))/Day + 1 }

// isoWeekday counts from 1 for Monday. 1970 began on a Thursday.
func isoWeekday(t int64) int64 { return floorMod(FloorDiv(t, Day)+3, 7) + 1 }

// thursday returns the same time on the Thursday of its week. An ISO week belongs to the year of that day.
func thursday(t int64) int64 { return t + (4-isoWeekday(t))*Day }

func isoYear(t int64) int64 { return year(thursday(t)) }

func isoWeek(t int64) int64 { return (dayOfYear(thursday(t))-1)/7 + 1 }
