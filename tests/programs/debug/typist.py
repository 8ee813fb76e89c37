"""Types at a command on a terminal: typist.py AWAITED KEYS ... -- COMMAND. It exits as the command does."""

import os
import pty
import sys
import time

end = sys.argv.index("--")
pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[end + 1], sys.argv[end + 1 :])

unread = b""


def wait_for(text):
    global unread
    while text not in unread:
        more = os.read(terminal, 4096)
        sys.stdout.buffer.write(more)
        sys.stdout.flush()
        unread += more
    unread = unread.split(text, 1)[1]


for awaited, keys in zip(sys.argv[1:end:2], sys.argv[2:end:2]):
    # Bracketed paste is on while the prompt takes keys.
    if awaited == "":
        wait_for(b"\x1b[?2004l")
        time.sleep(0.5)
    else:
        if awaited != "(hetscope) ":
            wait_for(awaited.encode())
        wait_for(b"\x1b[?2004h")
    os.write(terminal, keys.encode().decode("unicode_escape").encode())
try:
    wait_for(b"\0")
except OSError:
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
