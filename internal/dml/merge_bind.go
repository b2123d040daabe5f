package dml

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/dml/clause"
	"flightd/internal/expr/syntax"
	"flightd/internal/ingest"
	"flightd/internal/join"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/scan"
)

// merge is an upsert or a merge, bound to its source and to one version of its table. It works on joined rows,
// which have the table's columns, then the source's, and then two numbers: see joinedRows.
type merge struct {
	*PutRequest
	txn    *txn.Txn
	source *source
	// table is the version once evolution, which may be nil, has changed its columns.
	table     *snapshot.Snapshot
	evolution *ingest.Upload
	scope     *clause.Scope
	// sources holds, for each of the table's columns, the source's column of that name, or -1.
	sources []int

	keys  []key
	join  *join.Join
	where *predicate.Filter // the rest of ON, which tests the table's row
	rules [clause.Kinds][]*rule
	// collapses says that the rows which share a key are replaced by one.
	collapses bool
	// keyed finds the rows that may have a key of the source. unmatched is nil, or finds the
	// rows to which a clause applies if they have none.
	keyed, unmatched *scan.Matcher

	// named holds the table's columns that the request names, and tested the ids of all that decide what becomes of a row.
	named  []column.Field
	tested map[int32]bool
	// boundBytes is about the memory of the expressions.
	boundBytes int64
}

// rule is a bound clause. Each column of its new rows is computed, copied or, failing those, kept.
type rule struct {
	action    clause.Action
	star      bool
	condition *predicate.Filter
	computed  assignments
	copied    []*copier
}

func (r *rule) sets(at int) bool { return r.computed[at] != nil || r.copied[at] != nil }

// needsOld reports whether a new row takes anything from the old value of a column.
func (r *rule) needsOld(at int) bool {
	setsFields := r.computed[at] != nil && len(r.computed[at][0].path) > 0
	return r.action == clause.Update && (!r.sets(at) || setsFields || r.copied[at] != nil && r.copied[at].kept != nil)
}

func (r *PutRequest) bindMerge(ctx context.Context, t *txn.Txn, view *snapshot.Snapshot, s *source) (m *merge, err error) {
	m = &merge{PutRequest: r, txn: t, source: s, table: view, tested: map[int32]bool{}}
	if err := m.evolve(ctx); err != nil {
		return nil, err
	}
	if m.sources, err = sourcesOf(m.table.Schema, s.schema.Names()); err != nil {
		return nil, err
	}
	m.scope = clause.NewScope(r.Match.Text,
		clause.Side{Alias: r.Match.TableAlias, Fields: m.table.Schema.Fields()}, clause.Side{Alias: r.Match.SourceAlias, Fields: s.schema.Fields()})
	if err := m.bindKeys(); err != nil {
		return nil, err
	}
	var unmatched []*syntax.Node
	for _, c := range r.Match.Clauses {
		if err := m.checkStar(c); err != nil {
			return nil, m.scope.ErrorAt(c.Offset, err)
		}
		bound, err := m.bindClause(c)
		if err != nil {
			return nil, err
		}
		m.rules[c.When] = append(m.rules[c.When], bound)
		if c.When == clause.NotMatchedBySource && c.Action != clause.Nothing {
			unmatched = append(unmatched, c.Condition)
		}
	}
	// An upsert that keeps nothing would make equal rows of those that share a key.
	m.collapses = r.Mode == Upsert
	for at := range m.sources {
		m.collapses = m.collapses && !m.rules[clause.Matched][0].needsOld(at)
	}
	switch {
	case slices.Contains(unmatched, nil):
		m.unmatched = t.Scanner.Matcher(nil)
	case unmatched != nil:
		filter, err := m.bindCondition(clause.Joined(syntax.Or, unmatched), clause.NotMatchedBySource)
		if err != nil {
			return nil, err
		}
		m.unmatched = t.Scanner.Matcher(filter)
	}
	return m, nil
}

// evolve changes the table's columns as an append would, of the columns that * copies or that are to be added.
func (m *merge) evolve(ctx context.Context) (err error) {
	names := m.source.schema.Names()
	targets := slices.Repeat([]int{-1}, len(names))
	if m.table.Exists() {
		if targets, err = cast.MatchNames(names, m.table.Schema.Names()); err != nil {
			return err
		}
	}
	copies := !m.Match.inSQL() && slices.ContainsFunc(m.Match.Clauses, func(c clause.Clause) bool { return c.Star })
	latest, _ := m.source.schema.Find(m.Match.LatestBy) // bindKeys reports an unknown name.
	var sent []int
	for at, target := range targets {
		// An upsert passes on a column that the table lacks, to have it refused, unless that only orders the rows.
		unknown := m.Mode == Upsert && (at != latest || !m.table.Exists())
		if target >= 0 && copies || target < 0 && (m.AddColumns || unknown) {
			sent = append(sent, at)
		}
	}
	if sent == nil {
		return nil
	}
	if m.evolution, err = m.source.evolve(ctx, m.txn, m.table, sent, m.Options); err != nil {
		return err
	}
	definition, err := m.evolution.Fit(ctx, m.table)
	if err == nil && definition != m.table.Definition {
		m.table = m.table.Apply(snapshot.Edit{Definition: definition})
	}
	return err
}

// bindCondition returns nil for a nil tree.
func (m *merge) bindCondition(tree *syntax.Node, when clause.When) (*predicate.Filter, error) {
	u, err := m.scope.Resolve(tree, when)
	if err != nil {
		return nil, err
	}
	filter, err := u.Filter(m.scope.Fields)
	m.boundBytes, m.named = m.boundBytes+u.BoundBytes(), append(m.named, filter.Fields()...)
	for _, field := range filter.Fields() {
		m.tested[field.ID] = true
	}
	return filter, err
}

func (m *merge) bindClause(c clause.Clause) (r *rule, err error) {
	r = &rule{action: c.Action, star: c.Star, computed: make(assignments, len(m.sources)), copied: make([]*copier, len(m.sources))}
	if r.condition, err = m.bindCondition(c.Condition, c.When); err != nil {
		return nil, err
	}
	// Each * of a kind copies the same columns, and binding those takes memory for each of them.
	if i := slices.IndexFunc(m.rules[c.When], func(earlier *rule) bool { return c.Star && earlier.star }); i >= 0 {
		r.computed, r.copied = m.rules[c.When][i].computed, m.rules[c.When][i].copied
		return r, nil
	}
	targets, err := m.scope.Targets(c)
	if err != nil {
		return nil, err
	}
	for i, target := range targets {
		m.named = append(m.named, m.scope.Fields[m.scope.Position(target.Leaf.Column)])
		if err := m.bindValue(r, target, c.Values[i], c.When); err != nil {
			return nil, err
		}
	}
	for at, from := range m.sources {
		if c.Star && from >= 0 {
			if err := m.bindStar(r, at, from, c); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

// bindStar gives a column the values of the source's column of the same name. SQL casts them, as its UPDATE does.
func (m *merge) bindStar(r *rule, at, from int, c clause.Clause) (err error) {
	to, sent := m.table.Schema.Columns[at], m.source.schema.Fields()[from]
	if m.Match.inSQL() && value.Orderable(sent.Type) && value.Orderable(m.scope.Fields[at].Type) {
		name := []syntax.Identifier{{Text: m.Match.SourceAlias}, {Text: sent.Name, Quoted: true}}
		return m.bindValue(r, m.scope.Fields[at].Column(), &syntax.Node{Kind: syntax.Name, Offset: c.Offset, Path: name}, c.When)
	}
	var kept keptFields
	if r.action == clause.Update {
		kept = omittedFields(m.scope.Fields[at].Type, sent.Type)
	}
	r.copied[at], err = m.newCopier(len(m.sources)+from, sent.Type, to, kept)
	return err
}

func (m *merge) bindValue(r *rule, target column.Column, tree *syntax.Node, when clause.When) error {
	u, err := m.scope.Resolve(tree, when)
	if err != nil {
		return err
	}
	at := m.scope.Position(target.Leaf.Column)
	to := m.table.Schema.Columns[at]
	// Expressions cannot convert lists, maps and structs, so those convert as uploads do.
	if tree.Kind == syntax.Name && len(target.Path) == 0 && arrow.IsNested(vec.Plain(to.Field.Type).ID()) {
		if c, _ := m.scope.Column(tree, when); m.scope.InSource(c) && len(c.Path) == 0 {
			r.copied[at], err = m.newCopier(m.scope.Position(c.Leaf.Column), c.Type, to, nil)
			return err
		}
	}
	a, err := bindAssignment(u, m.scope.Fields, target)
	if err != nil {
		return err
	}
	r.computed[at] = append(r.computed[at], a)
	m.boundBytes, m.named = m.boundBytes+u.BoundBytes(), append(m.named, a.Fields()...)
	return nil
}
