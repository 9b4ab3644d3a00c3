#!/bin/sh
# Runs a command, and reports it to the job's ping URL:  PING_URL=... ping.sh COMMAND...

report() {
  # The URL goes in on standard input, since `ps` shows arguments to every user of the host.
  echo "url = \"$PING_URL/$1\"" |
    curl --config - --fail --silent --show-error --output /dev/null \
      --max-time 10 --retry 5 --retry-all-errors
}

report start
"$@"
status=$?
report $status
exit $status
