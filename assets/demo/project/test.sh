#!/usr/bin/env bash
# Runs the cases in cases.txt: an input, and what duration.sh should print for it.
status=0
while read -r input expected; do
  actual=$(bash duration.sh "$input" 2>&1)
  if [[ $actual == "$expected" ]]; then
    echo "ok    $input"
  else
    echo "FAIL  $input: $actual"
    status=1
  fi
done <cases.txt
exit "$status"
