package db_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"flightd/internal/auth"
	"flightd/internal/db"
	"flightd/internal/fault"
	. "flightd/internal/servertest"
)

// TestScripts runs the scenarios in testdata, whose README describes their language.
func TestScripts(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		configure := func(o *db.Options) {
			if bytes.Contains(text, []byte("expire_where")) { // Only the script says when rows expire.
				o.MaintenanceInterval = time.Hour
			}
		}
		sections := strings.Split(string(text), "\n== ")
		for _, section := range sections[1:] {
			title, scenario, _ := strings.Cut(section, "\n")
			variants := map[string]string{"": scenario}
			if opens := regexp.MustCompile(`(?m)^(\w+): open `); opens.MatchString(scenario) {
				variants = map[string]string{
					"/alone":            opens.ReplaceAllString(scenario, "$1: pause "),
					"/in a transaction": opens.ReplaceAllString(scenario, "$1: begin\n$1: "),
				}
			}
			for variant, scenario := range variants {
				t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+title+variant, func(t *testing.T) {
					t.Parallel()
					s := &script{Server: Start(t, Disk, configure), transactions: map[string]string{}, paused: map[string]func() error{}}
					s.runAll(sections[0])
					s.initial, _ = s.scan("t", nil)
					s.runAll(scenario)
				})
			}
		}
	}
}

// script is the state of one scenario.
type script struct {
	*Server
	// transactions holds ids, and paused the functions that resume single statements, by their labels.
	transactions map[string]string
	paused       map[string]func() error
	initial      []string
}

// scriptLine splits `label: pause command words {options} => outcome`. Only the command is required.
var scriptLine = regexp.MustCompile(`^(?:(\w+): )?(pause )?(\w+)([^{=]*)(\{.*?\})?(?: ?=> (.+))?$`)

func (s *script) runAll(lines string) {
	for line := range strings.SplitSeq(lines, "\n") {
		if line != "" && !strings.HasPrefix(line, "#") {
			s.T.Log(line) // A failure is about the last line in the log.
			parts := scriptLine.FindStringSubmatch(line)
			require.NotNil(s.T, parts, "the line is malformed")
			answer, err := s.run(parts[1], parts[2] != "", parts[3], strings.Fields(parts[4]), s.decode(parts[5]))
			s.expect(parts[3], parts[6], answer, err)
		}
	}
}

func (s *script) decode(text string) object {
	fields := object{}
	if text != "" {
		require.NoError(s.T, json.Unmarshal([]byte(text), &fields))
	}
	return fields
}

// run returns the rows of a scan, the names of the columns, or the answer to any other command.
func (s *script) run(label string, pause bool, command string, words []string, options object) (answer any, err error) {
	if label != "" && !pause && command != "begin" {
		if resume := s.paused[label]; resume != nil && command == "commit" {
			return nil, resume()
		}
		require.Contains(s.T, s.transactions, label)
		options["transaction"] = s.transactions[label]
	}
	var pairs []any
	for key, value := range options {
		pairs = append(pairs, key, value)
	}
	switch command {
	case "begin":
		s.transactions[label] = s.Begin()
	case "restart":
		s.Restart()
	case "idle":
		s.RequireIdle()
	case "check":
		s.RequireClean(words...)
	case "expire":
		if !pause {
			return s.expire(s.T.Context(), words[0])
		}
		s.paused[label], _ = s.Store.Pause(s.T.Context(), func(ctx context.Context) error {
			_, err := s.expire(ctx, words[0])
			return err
		})
	case "scan":
		return s.scan(words[0], pairs)
	case "columns":
		var names []string
		for _, column := range s.Describe(words[0]).Columns {
			names = append(names, column.Name)
		}
		return names, nil
	default:
		statement := s.statement(command, words).With(pairs...)
		if !pause {
			return s.send(s.T.Context(), statement)
		}
		s.paused[label] = alone(s.Server, "", statement)
	}
	return nil, nil
}

// expire does the background's work. The store finds a pause among a call's incoming headers.
func (s *script) expire(ctx context.Context, table string) (object, error) {
	headers, _ := metadata.FromOutgoingContext(ctx)
	rows, err := s.DB.DML.Expire(auth.With(metadata.NewIncomingContext(ctx, headers), auth.Owner), table)
	if errors.Is(err, fault.ErrConflict) {
		err = status.Error(codes.Aborted, err.Error())
	}
	return object{"rows": float64(rows)}, err
}

// statement takes a table's name, if the command has one, and then the rows of an upload.
func (s *script) statement(command string, words []string) Statement {
	statement := Action(command)
	switch command {
	case "commit", "rollback", "sql":
		return statement
	case "create_table":
		statement = Create()
	case "append", "overwrite", "overwrite_partitions", "upsert", "merge":
		statement = s.upload(words[1:]).With("mode", command)
	}
	return statement.With("table", words[0])
}

func (s *script) upload(rows []string) Statement {
	for i := range rows {
		rows[i] = strings.Trim(rows[i], "()")
	}
	fields := Schema.Fields()
	if len(rows) > 0 && unicode.IsLetter(rune(rows[0][0])) {
		fields, rows = SchemaOf(strings.Split(rows[0], ",")...).Fields(), rows[1:]
	}
	for _, row := range rows {
		values := strings.Split(row, ",")
		require.Len(s.T, values, len(fields))
		for i, value := range values {
			if strings.Contains(value, ".") {
				fields[i].Type = arrow.PrimitiveTypes.Float64
			}
		}
	}
	return uploadText(s.T, arrow.NewSchema(fields, nil), rows...)
}

func (s *script) send(ctx context.Context, statement Statement) (answer object, err error) {
	if statement.Action != "" {
		err = s.Client.Do(ctx, statement.Action, statement.Body, &answer)
		return answer, err
	}
	outcome, err := s.Run(ctx, "", statement)
	return object{"version": float64(outcome.Version), "rows": float64(outcome.Rows), "replayed": outcome.Replayed}, err
}

func (s *script) scan(table string, ticket []any) (rows []string, err error) {
	err = s.Each(s.T.Context(), table, func(record arrow.RecordBatch) {
		for i := range int(record.NumRows()) {
			var values []string
			for _, column := range record.Columns() {
				values = append(values, strings.Trim(column.ValueStr(i), "()"))
			}
			for len(values) > 1 && values[len(values)-1] == "null" {
				values = values[:len(values)-1]
			}
			rows = append(rows, "("+strings.Join(values, ",")+")")
		}
	}, ticket...)
	return rows, err
}

func (s *script) expect(command, want string, answer any, err error) {
	switch code, message, _ := strings.Cut(want, ": "); {
	case code == "conflict":
		RequireCode(s.T, err, codes.Aborted, "desc = "+want)
	case want != "" && unicode.IsUpper(rune(want[0])):
		require.Equal(s.T, code, status.Code(err).String(), "%v", err)
		RequireCode(s.T, err, status.Code(err), strings.Split(message, " ... ")...)
	case want == "" || err != nil:
		require.NoError(s.T, err)
	case command == "scan":
		require.ElementsMatch(s.T, s.expectedRows(want), answer)
	case command == "columns":
		require.Equal(s.T, strings.Fields(want), answer)
	case command == "commit":
		require.Equal(s.T, s.decode(want), answer)
	default:
		require.Subset(s.T, answer, s.decode(want))
	}
}

func (s *script) expectedRows(want string) (rows []string) {
	for word := range strings.FieldsSeq(want) {
		switch row, removed := strings.CutPrefix(word, "-"); {
		case word == "initial":
			rows = append(rows, s.initial...)
		case removed:
			require.Contains(s.T, rows, row)
			i := slices.Index(rows, row)
			rows = slices.Delete(rows, i, i+1)
		case word != "nothing":
			rows = append(rows, row)
		}
	}
	return rows
}
