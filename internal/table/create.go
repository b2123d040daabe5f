package table

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform"
	"flightd/internal/fault"
	"flightd/internal/ipccheck"
	"flightd/internal/snapshot"
)

// CreateRequest is the body of create_table.
type CreateRequest struct {
	Write
	// Schema is an Arrow IPC schema message in base64.
	Schema      string                     `json:"schema"`
	ClusterBy   Names                      `json:"cluster_by,omitempty"`
	PartitionBy Names                      `json:"partition_by,omitempty"`
	Properties  map[string]json.RawMessage `json:"properties,omitempty"`
}

// Create makes an empty table.
func (db *DB) Create(ctx context.Context, r CreateRequest) (Outcome, error) {
	sent, err := decodeSchema("schema", r.Schema)
	if err != nil {
		return Outcome{}, err
	}
	return db.performStep(ctx, r.Write, snapshot.Create, r, func(d *draft) (*step, error) {
		if err := d.vacant(); err != nil {
			return nil, err
		}
		definition, err := r.define(sent, db.ids.columns(d.view()))
		return &step{apply: always(snapshot.Edit{Operation: snapshot.Create, Definition: definition})}, err
	})
}

// CreateFrom makes a table with the schema and the rows of a stream, in one commit.
func (db *DB) CreateFrom(ctx context.Context, r CreateRequest, source Source) (Outcome, error) {
	return db.perform(ctx, r.Write, snapshot.Create, r, func(c *call) (Outcome, error) {
		var blank *snapshot.Snapshot
		if err := c.withDraft(ctx, func(d *draft) error {
			blank = d.view()
			return d.vacant()
		}); err != nil {
			return Outcome{}, err
		}
		u, err := c.job.upload(ctx, blank, source, evolution{create: r})
		if err != nil {
			return Outcome{}, err
		}
		return c.write(ctx, func(d *draft) (*step, error) {
			change := &rowChange{operation: snapshot.Create, uploads: []*upload{u}}
			// The step is not blind, so that it loses to a rival that creates the table first.
			return (&step{apply: change.apply}).reporting(&u.rows), d.vacant()
		})
	})
}

func (d *draft) vacant() error {
	if d.view().Exists() {
		return fault.Exists("table %q already exists", d.view().Name)
	}
	return nil
}

func (r CreateRequest) define(sent *arrow.Schema, newID func() int32) (_ *snapshot.Definition, err error) {
	d := &snapshot.Definition{}
	if d.Schema, err = conform.NewSchema(sent, newID); err != nil {
		return nil, err
	}
	if len(r.ClusterBy) > 0 {
		if d.ClusterBy, err = clusterKeys(d.Schema, r.ClusterBy); err != nil {
			return nil, err
		}
	}
	if d.PartitionBy, err = partitionColumns(d.Schema, r.PartitionBy); err != nil {
		return nil, err
	}
	d.Properties, err = snapshot.DefaultProperties().With(r.Properties)
	return d, err
}

func always(edit snapshot.Edit) func(context.Context, *snapshot.Snapshot) (snapshot.Edit, error) {
	return func(context.Context, *snapshot.Snapshot) (snapshot.Edit, error) { return edit, nil }
}

func decodeSchema(key, text string) (*arrow.Schema, error) {
	message, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		var schema *arrow.Schema
		if schema, err = ipccheck.ReadSchema(message); err == nil || errors.Is(err, fault.ErrExhausted) {
			return schema, err
		}
	}
	return nil, fault.Invalid("%q must be an Arrow IPC schema in base64, such as base64.b64encode(schema.serialize()) gives: %v", key, err)
}

// Drop removes a table with all its versions. Its files go once nothing reads them.
func (db *DB) Drop(ctx context.Context, w Write) (Outcome, error) {
	resume, err := db.pauseFor(ctx, w.Table)
	if err != nil {
		return Outcome{}, err
	}
	defer db.tidy(context.WithoutCancel(ctx))
	defer resume()
	return db.performStep(ctx, w, snapshot.Drop, w, func(d *draft) (*step, error) {
		if _, err := d.existing(); err != nil {
			return nil, err
		}
		blank, err := d.job.blank(ctx, w.Table)
		return &step{apply: always(snapshot.Edit{Operation: snapshot.Drop}), blind: true, reset: resetBy(snapshot.Drop, 0), successor: blank}, err
	})
}
