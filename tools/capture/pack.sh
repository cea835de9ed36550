#!/usr/bin/env bash
# Packs captures for testdata/captures, without the paths of the machine that made them.
# Usage: pack.sh DIR NAME...
set -euo pipefail
from=$1 to="$(cd "$(dirname "$0")/../.." && pwd)/testdata/captures"
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$to"
for name; do
	mkdir "$work/$name"
	for file in "$from/$name"/*.json.gz; do
		gzip -dc "$file" | sed -E 's#("(traceName|kernel_file)": *")[^"]*/#\1#g' >"$work/$name/$(basename "$file" .gz)"
	done
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -c "$name" | zstd -q -19 >"$to/$name.tar.zst"
	if [ -e "$from/$name.truth" ]; then cp "$from/$name.truth" "$to/"; fi
done
