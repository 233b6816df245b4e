// Command gitserver serves the git repositories of its working directory, read-only, on port 8080. The demo runs it
// in a pod.
package main

import (
	"log"
	"net/http"
	"net/http/cgi"
	"time"
)

func main() {
	git := &cgi.Handler{
		Path: "/usr/bin/git", Args: []string{"http-backend"}, Dir: ".",
		Env: []string{"GIT_PROJECT_ROOT=.", "GIT_HTTP_EXPORT_ALL=1"},
	}
	log.Fatal((&http.Server{Addr: ":8080", Handler: git, ReadHeaderTimeout: time.Minute}).ListenAndServe())
}
