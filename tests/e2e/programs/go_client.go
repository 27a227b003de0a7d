// Usage: FROM TO. Streams one URL into the other, and prints the protocol that it spoke.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	source := must(http.Get(os.Args[1]))
	request := must(http.NewRequest(http.MethodPut, os.Args[2], source.Body))
	fmt.Print(must(http.DefaultClient.Do(request)).Proto)
}
