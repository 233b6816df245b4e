// Command fakecloud runs the fake cloud as a process, and prints its URL.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/driftsafe/driftsafe/test/fakecloud"
)

func main() {
	address := flag.String("listen", "127.0.0.1:0", "address to listen on; the cloud has no authentication")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	server := &http.Server{Handler: fakecloud.NewServer(), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.Serve(listener))
}
