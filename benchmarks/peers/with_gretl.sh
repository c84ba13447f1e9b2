#!/usr/bin/env bash
# FILE fit|test: the work that regdiag does, as a gretl user would script it. Prints one number to compare.
set -euo pipefail
script=$(mktemp --suffix .inp)
trap 'rm "$script"' EXIT
if [ "$2" = fit ]; then
    work='set hc_version 1
ols y const x* --robust --quiet
answer = $stderr[2]'
else
    work='ols y const x* --quiet
reset --silent
modtest --breusch-pagan --robust --silent
modtest --normality --silent
vif --quiet
modtest --white --silent
answer = $test'
fi
printf 'set verbose off\nopen "%s" --quiet\n%s\nprintf "answer %%.12g\\n", answer\n' "$1" "$work" > "$script"
gretlcli --batch "$script" | sed -n 's/^answer //p'
