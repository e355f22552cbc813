package format

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// parseProto returns the last source's schema, which may import the others.
func parseProto(sources []source) (selector.Format, error) {
	files := new(protoregistry.Files)
	var file protoreflect.FileDescriptor
	for _, s := range sources {
		if _, err := files.FindFileByPath(s.name); err == nil {
			continue // another version of it came first
		}
		description, err := parseProtoSource(s)
		if err == nil {
			// Confluent's own imports, such as confluent/meta.proto, are built
			// into its registry and never listed as references.
			file, err = addProtoFile(files, description, protodesc.FileOptions{AllowUnresolvable: true})
		}
		if err != nil {
			return nil, fmt.Errorf("parsing it as Protobuf: %w", err)
		}
	}
	if file.Messages().Len() == 0 {
		return nil, errors.New("it defines no Protobuf message")
	}
	return indexedProto{file}, nil
}

// parseProtoSource reads either form that registries serve: a file descriptor
// in base64, or .proto text.
func parseProtoSource(s source) (*descriptorpb.FileDescriptorProto, error) {
	if s.name == "" {
		s.name = "(the record's schema)"
	}
	if raw, err := base64.StdEncoding.DecodeString(s.text); err == nil {
		description := new(descriptorpb.FileDescriptorProto)
		err := proto.Unmarshal(raw, description)
		description.Name = &s.name
		return description, err
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(s.name, strings.NewReader(s.text), handler)
	if err != nil {
		return nil, err
	}
	// Validation would refuse the map entries that registries spell out.
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	_, err = options.InterpretUnlinkedOptions(result)
	return result.FileDescriptorProto(), err
}

// addProtoFile links a file against those before it and the standard imports.
func addProtoFile(files *protoregistry.Files, description *descriptorpb.FileDescriptorProto, o protodesc.FileOptions) (protoreflect.FileDescriptor, error) {
	for _, path := range description.GetDependency() {
		if _, err := files.FindFileByPath(path); err == nil || !strings.HasPrefix(path, "google/protobuf/") {
			continue
		}
		if standard, err := protoregistry.GlobalFiles.FindFileByPath(path); err == nil {
			if err := files.RegisterFile(standard); err != nil {
				return nil, err
			}
		}
	}
	file, err := o.New(description, files)
	if err != nil {
		return nil, err
	}
	return file, files.RegisterFile(file)
}

func loadProtoFile(o Options) (selector.Format, error) {
	load := loadDescriptorSet
	if strings.EqualFold(filepath.Ext(o.File), ".proto") {
		load = compileProto
	}
	files, err := load(o)
	if err != nil {
		return nil, fmt.Errorf("reading the Protobuf schema %q: %s", o.File, describe(err))
	}
	own := files[len(files)-1].Messages()
	if o.Message == "" && own.Len() == 1 {
		return localProto{own.Get(0)}, nil
	}
	for _, file := range files {
		if found := findMessage(file.Messages(), strings.TrimPrefix(o.Message, ".")); found != nil {
			return localProto{found}, nil
		}
	}
	names := make([]string, min(own.Len(), 10))
	for i := range names {
		names[i] = string(own.Get(i).FullName())
	}
	return nil, fmt.Errorf("set message to the full name of a message in %q, such as one of %q", o.File, names)
}

func findMessage(messages protoreflect.MessageDescriptors, name string) protoreflect.MessageDescriptor {
	for i := range messages.Len() {
		message := messages.Get(i)
		if string(message.FullName()) == name {
			return message
		}
		if nested := findMessage(message.Messages(), name); nested != nil {
			return nested
		}
	}
	return nil
}

func loadDescriptorSet(o Options) ([]protoreflect.FileDescriptor, error) {
	raw, err := os.ReadFile(o.File)
	if err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(raw, &set) != nil || len(set.GetFile()) == 0 {
		return nil, errors.New("it is not a descriptor set, and its name does not end in .proto")
	}
	files := new(protoregistry.Files)
	linked := make([]protoreflect.FileDescriptor, len(set.GetFile()))
	for i, description := range set.GetFile() {
		if linked[i], err = addProtoFile(files, description, protodesc.FileOptions{}); err != nil {
			return nil, fmt.Errorf("%w (write the set with protoc --include_imports)", err)
		}
	}
	return linked, nil
}

func compileProto(o Options) ([]protoreflect.FileDescriptor, error) {
	// The file goes by its whole path, so that a namesake in an import path
	// cannot stand in for it.
	sources := &protocompile.SourceResolver{Accessor: func(name string) (io.ReadCloser, error) {
		if name == o.File {
			return openText(name)
		}
		for _, dir := range slices.Concat(o.ImportPaths, []string{filepath.Dir(o.File)}) {
			if text, err := openText(filepath.Join(dir, name)); !errors.Is(err, os.ErrNotExist) {
				return text, err
			}
		}
		return nil, fmt.Errorf("cannot find %q; add its directory to import_paths", name)
	}}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(sources)}
	files, err := compiler.Compile(context.Background(), o.File)
	if err != nil {
		return nil, err
	}
	return []protoreflect.FileDescriptor{files[0]}, nil
}

// openText heeds a byte-order mark, as Windows editors write them.
func openText(path string) (io.ReadCloser, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(transform.NewReader(bytes.NewReader(raw), unicode.BOMOverride(transform.Nop))), nil
}
