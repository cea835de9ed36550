// Package version names this release.
package version

// Number is the release's version.
const Number = "0.1.0"
