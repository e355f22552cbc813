// Package format lets selectors look inside Avro, Protobuf and JSON Schema
// records, with schemas from a Schema Registry or a local Protobuf file.
//
// Libraries parse the schemas. Each schema is then compiled, together with the
// wanted paths, into a plan that checks a payload to its end and picks those
// paths without building any values.
package format

import (
	"errors"
	"fmt"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// Options names the encoding of keys or of values.
type Options struct {
	// Name is json (the default), registry or protobuf. With registry each
	// record's schema ID tells its encoding, so avro, json_schema, and protobuf
	// without a File all mean the same.
	Name string

	File        string   // a .proto file, or else a descriptor set
	Message     string   // the full name; optional if File defines only one
	ImportPaths []string // searched before the directory of a .proto File
}

// New returns the format that o describes, which is nil for JSON. It reads a
// local file at once. The registry may be nil if the format needs none.
func New(o Options, r *Registry) (selector.Format, error) {
	switch o.Name {
	case "", "json", "registry", "avro", "json_schema", "protobuf":
	default:
		return nil, fmt.Errorf("unknown format %s; use json, avro, protobuf, json_schema or registry", selector.Quote([]byte(o.Name)))
	}
	switch {
	case o.Name == "protobuf" && o.File != "":
		return loadProtoFile(o)
	case o.File != "" || o.Message != "" || len(o.ImportPaths) > 0:
		return nil, errors.New("file, message and import_paths describe a local Protobuf schema, which needs name: protobuf and a file")
	case o.Name == "" || o.Name == "json":
		return nil, nil
	case r == nil && o.Name == "protobuf":
		return nil, errors.New("format protobuf needs a schema: set registry.url, or file to a .proto file or descriptor set")
	case r == nil:
		return nil, fmt.Errorf("format %s needs a schema registry: set registry.url", o.Name)
	}
	return framedFormat{r}, nil
}
