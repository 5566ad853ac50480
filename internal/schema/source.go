package schema

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// source is what reflection cannot see.
type source struct {
	// comments is keyed by Type, by Type.Field, and for a constant by Type=value.
	comments map[string]string
	// constants holds the values of each string type that has any.
	constants map[string][]string
}

func readSource(dir string) (source, error) {
	s := source{comments: map[string]string{}, constants: map[string][]string{}}
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return s, err
		}
		for _, declaration := range file.Decls {
			if general, ok := declaration.(*ast.GenDecl); ok {
				s.add(general)
			}
		}
	}
	return s, err
}

func (s source) add(declaration *ast.GenDecl) {
	said := comments{}
	for _, spec := range declaration.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			s.addType(spec, declaration.Doc)
		case *ast.ValueSpec:
			s.addConstant(spec, said.of(spec.Names[0], spec.Doc))
		}
	}
}

func (s source) addType(spec *ast.TypeSpec, comment *ast.CommentGroup) {
	s.comments[spec.Name.Name] = oneLine(comment)
	if structure, ok := spec.Type.(*ast.StructType); ok {
		said := comments{}
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				s.comments[spec.Name.Name+"."+name.Name] = said.of(name, field.Doc)
			}
		}
	}
}

func (s source) addConstant(spec *ast.ValueSpec, comment string) {
	typeName, named := spec.Type.(*ast.Ident)
	for _, value := range spec.Values {
		if literal, ok := value.(*ast.BasicLit); ok && named && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // The parser has checked it.
			s.constants[typeName.Name] = append(s.constants[typeName.Name], text)
			s.comments[typeName.Name+"="+text] = comment
		}
	}
}

// meanings returns what the comments say of a type's constants, by value.
func (s source) meanings(typeName string) map[string]string {
	found := map[string]string{}
	for _, value := range s.constants[typeName] {
		if comment := s.comments[typeName+"="+value]; comment != "" {
			found[value] = subject.ReplaceAllString(comment, value+" ")
		}
	}
	return found
}

// subject matches the names with which a comment begins.
var subject = regexp.MustCompile(`^\w+(, [A-Z]\w+)*( (and|or) [A-Z]\w+)? `)

// comments holds those met so far in one struct or block of constants, under each name in their subject.
type comments map[string]string

// of returns a name's own comment, or else an earlier one that is also about it.
func (c comments) of(name *ast.Ident, own *ast.CommentGroup) string {
	if own == nil {
		return c[name.Name]
	}
	text := oneLine(own)
	for word := range strings.FieldsSeq(subject.FindString(text)) {
		c[strings.TrimSuffix(word, ",")] = text
	}
	return text
}

func oneLine(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}
