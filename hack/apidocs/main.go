// Command apidocs prints the API reference, as Markdown, from the CRD files that it is given.
package main

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensions.JSONSchemaProps

// borrowed lists the fields whose types Kubernetes defines, and documents.
var borrowed = map[string]string{
	"env":         "[]EnvVar",
	"envFrom":     "[]EnvFromSource",
	"podTemplate": "PodTemplateSpec",
	"conditions":  "[]Condition",
}

var cellEscaper = strings.NewReplacer("|", `\|`, "<", "&lt;")

func main() {
	fmt.Print("<!-- Generated from api/ by `make generate`. Do not edit. -->\n\n# API reference\n\n",
		"`kubectl explain` shows the same text.\n")
	for _, file := range os.Args[1:] {
		if err := printKind(file); err != nil {
			log.Fatalf("%s: %v", file, err)
		}
	}
}

func printKind(file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var crd apiextensions.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return err
	}
	names := crd.Spec.Names
	for _, version := range crd.Spec.Versions {
		root := version.Schema.OpenAPIV3Schema
		fmt.Printf("\n## %s\n\n`%s/%s`, short name `%s`. %s\n",
			names.Kind, crd.Spec.Group, version.Name, strings.Join(names.ShortNames, "`, `"), describe(*root))
		printTable(names.Kind+".spec", root.Properties["spec"])
		printTable(names.Kind+".status", root.Properties["status"])
	}
	return nil
}

// printTable prints the fields of an object, and then a table for each object among them.
func printTable(path string, object schema) {
	if len(object.Properties) == 0 {
		return
	}
	fmt.Printf("\n### %s\n\n| Field | Type | Default | Description |\n|---|---|---|---|\n", path)
	names := slices.Sorted(maps.Keys(object.Properties))
	for _, name := range names {
		field := object.Properties[name]
		fmt.Printf("| `%s` | %s | %s | %s |\n", name, cmp.Or(borrowed[name], typeName(path+"."+name, field)),
			defaultOf(field, slices.Contains(object.Required, name)), describe(field))
	}
	for _, name := range names {
		if borrowed[name] == "" {
			printTable(path+"."+name, element(object.Properties[name]))
		}
	}
}

// element returns what a list or a map holds, and any other field as it is.
func element(field schema) schema {
	switch {
	case field.Items != nil:
		return *field.Items.Schema
	case field.AdditionalProperties != nil && field.AdditionalProperties.Schema != nil:
		return *field.AdditionalProperties.Schema
	}
	return field
}

func typeName(path string, field schema) string {
	switch {
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, literal(value))
		}
		return strings.Join(values, ", ")
	case len(field.Properties) > 0:
		return fmt.Sprintf("[object](#%s)", strings.ToLower(strings.ReplaceAll(path, ".", "")))
	case field.Items != nil:
		return "list of " + typeName(path, element(field))
	case field.AdditionalProperties != nil:
		return "map of " + typeName(path, element(field))
	case field.Format == "date-time":
		return "time"
	}
	return cmp.Or(field.Type, "JSON")
}

func defaultOf(field schema, required bool) string {
	switch {
	case field.Default != nil:
		return literal(*field.Default)
	case required:
		return "required"
	}
	return ""
}

func literal(value apiextensions.JSON) string {
	return "`" + strings.Trim(string(value.Raw), `"`) + "`"
}

// describe returns a field's description as one line that is safe in a table.
func describe(field schema) string {
	spans := strings.Split(strings.Join(strings.Fields(field.Description), " "), "`")
	for i, span := range spans {
		if inCode := i%2 == 1; inCode {
			spans[i] = strings.ReplaceAll(span, "|", `\|`)
		} else {
			spans[i] = cellEscaper.Replace(span)
		}
	}
	return strings.Join(spans, "`")
}
