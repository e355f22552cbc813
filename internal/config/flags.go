package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Flag is a setting given on the command line. It is laid over the file before
// anything is checked, so both get the same checks.
type Flag struct {
	Name string // as typed, such as --dedup
	// Key is the dotted path of the key that it sets. Under stages, the next two
	// parts are the stage's name and kind: stages.retries.dedup.window.
	Key    string
	Values []string // several make a list
}

func (p *parser) applyFlags(root node, flags []Flag) {
	p.flags = map[*yaml.Node]string{}
	fileStages := root.section("").get("stages")
	var stages *yaml.Node
	for _, flag := range flags {
		if p.err != nil {
			return
		}
		parent, path := root.yaml, strings.Split(flag.Key, ".")
		if path[0] == "stages" {
			if fileStages.present() {
				fileStages.fail("%s cannot be combined with stages in the file; add the stage here instead", flag.Name)
				return
			}
			if stages == nil {
				stages = &yaml.Node{Kind: yaml.SequenceNode}
				setKey(root.yaml, "stages", stages)
			}
			parent, path = stageNamed(stages, path[1]), path[2:]
		}
		for _, key := range path[:len(path)-1] {
			parent = mappingAt(parent, key)
		}
		value := &yaml.Node{Kind: yaml.SequenceNode}
		for _, text := range flag.Values {
			item := scalar(text)
			p.flags[item] = flag.Name
			value.Content = append(value.Content, item)
		}
		if len(value.Content) == 1 {
			value = value.Content[0]
		}
		p.flags[value] = flag.Name
		setKey(parent, path[len(path)-1], value)
	}
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// valueIndex returns where a key's value lies in the mapping's content, or -1.
func valueIndex(mapping *yaml.Node, key string) int {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i + 1
		}
	}
	return -1
}

func setKey(mapping *yaml.Node, key string, value *yaml.Node) {
	if i := valueIndex(mapping, key); i >= 0 {
		mapping.Content[i] = value
		return
	}
	mapping.Content = append(mapping.Content, scalar(key), value)
}

// mappingAt returns the mapping under a key, which it adds if need be.
func mappingAt(parent *yaml.Node, key string) *yaml.Node {
	if i := valueIndex(parent, key); i >= 0 && !isNull(parent.Content[i]) {
		return parent.Content[i]
	}
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	setKey(parent, key, mapping)
	return mapping
}

// stageNamed returns the stage that flags are building, which it adds if need be.
func stageNamed(stages *yaml.Node, name string) *yaml.Node {
	named := func(stage *yaml.Node) bool { return stage.Content[valueIndex(stage, "name")].Value == name }
	if i := slices.IndexFunc(stages.Content, named); i >= 0 {
		return stages.Content[i]
	}
	stage := &yaml.Node{Kind: yaml.MappingNode}
	setKey(stage, "name", scalar(name))
	stages.Content = append(stages.Content, stage)
	return stage
}
