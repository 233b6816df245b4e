package module

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/fetch"
)

// maxScannedBytes is the size of the largest file that is searched for file names or for an approval.
const maxScannedBytes = 1 << 20

// runOutput matches the files that a run writes or removes in the root module's folder.
var runOutput = regexp.MustCompile(`^(\.terraform\.lock\.hcl|\.terraform\.tfstate\.lock\.info|terraform\.tfstate(\.backup|\.d(/.*)?)?|errored\.tfstate)$`)

// IsGenerated says whether a name in the source is one that the engine or the runner writes to.
func (m *Module) IsGenerated(name string) bool {
	inModule, found := strings.CutPrefix(filepath.Join(m.root, name), m.Dir+"/")
	return strings.Contains("/"+name+"/", "/"+DataDir+"/") || found && runOutput.MatchString(inModule)
}

// ListDownloaded lists the files of the modules that init downloaded. Call it before a plan can write among them.
func (m *Module) ListDownloaded() (fetch.FileList, error) {
	dir := path.Join(m.relative(m.Dir), DataDir, "modules")
	files, err := fetch.ListFolder(m.root, dir, func(name string) bool { return name == dir+"/modules.json" })
	if err != nil {
		return nil, err
	}
	return files, files.ComputeIDs(m.root)
}

// FileDigests returns one line for each file that can decide what an apply does. Call it after init. The files are
// those of the source as it was fetched, and those of ListDownloaded, so nothing that a plan wrote is among them.
//
// The configuration files always count, and so do the files that they mention and those in watchPaths. If the module
// runs a program or computes a path, it could read any file. Then all files count, unless there are watchPaths: those
// are the user's list of what the module reads outside its own folders.
//
// Committing an approval must not change the result. So a YAML or JSON file counts without its approvals, unless the
// module or one of its scripts names it.
func (in *Inputs) FileDigests(files fetch.FileList, watchPaths []string) ([]string, error) {
	m := in.module
	code, err := m.codeDigests()
	if err != nil {
		return nil, err
	}
	folders, err := m.allFolders()
	if err != nil {
		folders = m.folders // A downloaded module does not parse. ReadsOnlyKnownPaths is then false, so all files count.
	}
	s := selection{module: m, files: files, inFull: map[string]bool{}, everything: !in.ReadsOnlyKnownPaths()}
	for mentioned := range in.mentions(folders) {
		s.add(mentioned)
	}
	for _, pattern := range watchPaths {
		folder, _ := splitPattern(pattern)
		s.add(mention{path: folder, role: likelyPath})
	}
	if s.everything {
		s.addFilesThatScriptsName()
		reach := []string{"."}
		if len(watchPaths) > 0 {
			reach = append(m.Paths(nil), path.Join(m.relative(m.Dir), DataDir))
		}
		for _, folder := range reach {
			s.addFolder(folder, "", false, map[string]bool{})
		}
	}

	var lines []string
	for name, digest := range code {
		lines = append(lines, fmt.Sprintf("%q code %x", name, digest))
	}
	for name, inFull := range s.inFull {
		if _, isCode := code[name]; isCode {
			continue
		}
		file, _ := files.Find(name)
		if digest := s.digest(file, inFull); digest != "" {
			lines = append(lines, fmt.Sprintf("%q %s", name, digest))
		}
	}
	slices.Sort(lines)
	return lines, nil
}

// selection is the set of files that count.
type selection struct {
	module *Module
	files  fetch.FileList
	// inFull has the name of each file that counts. The value is false if the file counts without its approvals.
	inFull map[string]bool
	// named lists the files that were mentioned by their own name, not by their folder.
	named []fetch.File
	// everything says that the module could read any file.
	everything bool
}

// add selects the file or the folder that a mention leads to, and the links on the way.
func (s *selection) add(mentioned mention) {
	name, links := s.files.Follow(mentioned.path)
	for _, link := range links {
		s.inFull[link] = true
	}
	if file, found := s.files.Find(name); found {
		s.addNamed(file)
		s.everything = s.everything || mentioned.role == program // A program can call other programs.
		return
	}
	if name == "" || mentioned.role == plainWord {
		return
	}
	// The workspace's manifest often lies beside the module, so a folder around the module never counts in full.
	aroundModule := strings.HasPrefix(s.module.Dir+"/", filepath.Join(s.module.root, name)+"/")
	s.addFolder(name, mentioned.suffix, mentioned.role == readInFull && !aroundModule, map[string]bool{})
}

func (s *selection) addNamed(file fetch.File) {
	if !slices.Contains(s.named, file) {
		s.named = append(s.named, file)
	}
	s.inFull[file.Name] = true
}

// addFolder selects the files in a folder whose names end in suffix, and whatever the links in it lead to. Links can
// form a loop, so visited has the folders that were already added.
func (s *selection) addFolder(folder, suffix string, inFull bool, visited map[string]bool) {
	if visited[folder] {
		return
	}
	visited[folder] = true
	selectFile := func(name string) { s.inFull[name] = s.inFull[name] || inFull }
	for _, file := range s.files.Under(folder) {
		wanted := strings.HasSuffix(file.Name, suffix)
		if wanted {
			selectFile(file.Name)
		}
		if file.Target == "" {
			continue
		}
		target, links := s.files.Follow(file.Name)
		_, isFile := s.files.Find(target)
		if target == "" || isFile && !wanted {
			continue
		}
		for _, link := range links {
			selectFile(link)
		}
		if isFile {
			selectFile(target)
		} else {
			s.addFolder(target, suffix, inFull, visited)
		}
	}
}

var (
	commentLine = regexp.MustCompile(`(?m)^\s*(#|//).*`)
	// shellVariable matches the start of a path such as $HERE/config.yaml.
	shellVariable = regexp.MustCompile(`^\$[^/]*`)
)

// addFilesThatScriptsName makes the files that a script names count in full, like those that the module names.
func (s *selection) addFilesThatScriptsName() {
	for i := 0; i < len(s.named); i++ { // The list grows as scripts name other scripts.
		script := s.named[i]
		if mayHaveApproval(script) {
			continue
		}
		text, _ := s.read(script)
		for _, word := range pathWord.FindAll(commentLine.ReplaceAll(text, nil), -1) {
			for _, base := range []string{path.Dir(script.Name), s.module.relative(s.module.Dir)} {
				name, _ := s.files.Follow(base + "/" + string(shellVariable.ReplaceAll(word, nil)))
				if file, found := s.files.Find(name); found {
					s.addNamed(file)
				}
			}
		}
	}
}

// read returns a file's text. It returns false if the file is large, or is no longer as it was fetched.
func (s *selection) read(file fetch.File) ([]byte, bool) {
	name := filepath.Join(s.module.root, file.Name)
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxScannedBytes {
		return nil, false
	}
	data, err := os.ReadFile(name)
	// Git may have changed the line endings at checkout.
	if err != nil || !file.HasContent(data) && !file.HasContent(normalizeText(data)) {
		return nil, false
	}
	return data, true
}

// digest returns a text that changes when the file does. It is empty for a file that has nothing but approvals.
func (s *selection) digest(file fetch.File, inFull bool) string {
	if !inFull && mayHaveApproval(file) {
		if rest, ok := s.withoutApprovals(file); ok {
			if rest == "" {
				return ""
			}
			return fmt.Sprintf("manifest %x", sha256.Sum256([]byte(rest)))
		}
	}
	return fmt.Sprintf("file %s %t %q", file.ID, file.Executable, file.Target)
}

// withoutApprovals returns a file's text without its approvals. It returns false if the file must count in full.
func (s *selection) withoutApprovals(file fetch.File) (string, bool) {
	data, ok := s.read(file)
	if !ok || bytes.HasPrefix(data, []byte("#!")) {
		return "", false
	}
	if !isKustomization(file.Name) {
		return removeApprovals(string(normalizeText(data)), nil), true
	}
	return removeApprovals(string(normalizeText(data)), func(name string) bool {
		patch, found := s.files.Find(path.Join(path.Dir(file.Name), name))
		return found && !isKustomization(patch.Name) && s.digest(patch, false) == ""
	}), true
}
