#!/usr/bin/env bash
# Prints a duration such as 1h30m or 45s as a number of seconds.
set -euo pipefail

rest=$1 total=0
while [[ $rest =~ ^([0-9]+)([hms])(.*)$ ]]; do
  count=${BASH_REMATCH[1]} rest=${BASH_REMATCH[3]}
  case ${BASH_REMATCH[2]} in
    h) total=$((total + count * 3600)) ;;
    m) total=$((total + count * 60)) ;;
    s) total=$((total + count)) ;;
  esac
done
echo "$total"
