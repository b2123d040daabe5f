package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"flightd/internal/client"
)

// Each script asks "flightd complete" about the words up to the cursor, and offers files if it has no answer.
var completionScripts = map[string]string{
	"bash": `_flightd() {
	local words word
	read -r -a words <<<"${COMP_LINE:0:COMP_POINT}"
	[[ ${COMP_LINE:COMP_POINT-1:1} == " " ]] && words+=("")
	COMPREPLY=()
	while IFS= read -r word; do
		COMPREPLY+=("$(printf %q "$word")")
	done < <("$1" complete -- "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _flightd flightd
`,
	"zsh": `_flightd() {
	local -a found=(${(f)"$("${words[1]}" complete -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then compadd -a found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -U compinit && compinit }
compdef _flightd flightd
`,
	"fish": `function __flightd
	set -l words (commandline -opc)
	set -l word (commandline -ct)
	flightd complete -- $words[2..] "$word" 2>/dev/null | string match '*'; or __fish_complete_path "$word"
end
complete -c flightd -f -a '(__flightd)'
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Help() string {
	return "It completes commands, flags, their choices and the names of tables. Have your shell run it at its start.\n\n" +
		examples(`eval "$(flightd completion bash)"`)
}

func (c *completionCommand) Run(out io.Writer) error {
	_, err := io.WriteString(out, completionScripts[c.Shell])
	return err
}

// completeCommand prints what the last of some words may become.
type completeCommand struct {
	Words []string `arg:"" optional:""`
}

func (c *completeCommand) Run(ctx context.Context, out io.Writer, parsed *kong.Context) error {
	words := c.Words
	if len(words) > 0 && words[0] == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		words = []string{""}
	}
	last := words[len(words)-1]
	for _, candidate := range candidates(ctx, parsed.Kong, words[:len(words)-1], last) {
		if strings.HasPrefix(candidate, last) {
			fmt.Fprintln(out, candidate)
		}
	}
	return nil
}

func candidates(ctx context.Context, parser *kong.Kong, before []string, last string) (all []string) {
	traced, err := kong.Trace(parser, before)
	if err != nil {
		return nil
	}
	command := cmp.Or(traced.Selected(), parser.Model.Node)
	if len(before) == 0 || len(command.Children) > 0 && !strings.HasPrefix(last, "-") {
		for _, child := range command.Children {
			if !child.Hidden {
				all = append(all, child.Name)
			}
		}
		return all
	}
	previous := before[len(before)-1]
	for _, flag := range traced.Flags() {
		if !flag.IsBool() && (previous == "--"+flag.Name || previous == "-"+string(flag.Short)) {
			return choices(flag.Value)
		}
		all = append(all, "--"+flag.Name)
	}
	switch {
	case strings.HasPrefix(last, "-") || len(command.Positional) == 0:
		return all
	case slices.ContainsFunc(traced.Path, func(step *kong.Path) bool { return step.Positional != nil }):
		return nil
	case command.Positional[0].Name == "table":
		return tableNames(ctx, traced)
	}
	return choices(command.Positional[0])
}

func choices(value *kong.Value) []string {
	return strings.FieldsFunc(value.Enum, func(r rune) bool { return r == ',' })
}

// tableNames asks the server that the words so far mean, and gives up quietly and soon.
func tableNames(ctx context.Context, traced *kong.Context) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	given := map[string]string{}
	for _, flag := range traced.Flags() {
		given[flag.Name], _ = traced.FlagValue(flag).(string)
	}
	_ = serverFlags{Server: given["server"], Token: given["token"], TLSCA: given["tls-ca"]}.with(func(flightd *client.Client) error {
		tables, err := flightd.Tables(ctx)
		for _, t := range tables {
			names = append(names, t.Table)
		}
		return err
	})
	return names
}
