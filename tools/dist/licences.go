package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)licen[sc]e|notice|copying|patents`)

// copyLicences gathers the licences of Go itself and of every package in the
// binary: those in its own folder, among the files that it embeds, and in each
// folder above it within its module.
func copyLicences(dir string, t target) error {
	root, err := t.goTool("env", "GOROOT")
	if err != nil {
		return err
	}
	// Some distributions keep Go's licence one folder up.
	if root = strings.TrimSpace(root); copyFile(filepath.Join(root, "LICENSE"), filepath.Join(dir, "go", "LICENSE")) != nil {
		if err := copyFile(filepath.Join(root, "..", "LICENSE"), filepath.Join(dir, "go", "LICENSE")); err != nil {
			return fmt.Errorf("finding Go's own licence: %w", err)
		}
	}
	const format = "{{with .Module}}{{.Path}}\t{{.Dir}}\t{{$.Dir}}{{range $.EmbedFiles}}\t{{.}}{{end}}{{end}}"
	listing, err := t.goTool("list", "-deps", "-f", format, "./cmd/rankbook")
	if err != nil {
		return err
	}
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) < 3 {
			continue
		}
		module, moduleDir := fields[0], fields[1]
		files, err := licencesOf(moduleDir, fields[2], fields[3:])
		if err != nil {
			return err
		}
		if len(files) == 0 {
			return fmt.Errorf("%s has no licence file", module)
		}
		for _, file := range files {
			if err := copyFile(file, filepath.Join(dir, module, strings.TrimPrefix(file, moduleDir))); err != nil {
				return err
			}
		}
	}
	return nil
}

func licencesOf(moduleDir, packageDir string, embedded []string) ([]string, error) {
	isLicence := func(name string) bool { return licenceName.MatchString(name) && filepath.Ext(name) != ".go" }
	var files []string
	for _, file := range embedded {
		if isLicence(filepath.Base(file)) {
			files = append(files, filepath.Join(packageDir, file))
		}
	}
	for dir := packageDir; strings.HasPrefix(dir, moduleDir); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type().IsRegular() && isLicence(entry.Name()) {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files, nil
}
