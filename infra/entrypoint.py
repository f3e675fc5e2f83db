"""The image's entry point: runs its arguments as a command, with the libraries' calls home switched off."""

import os
import sys

from spanflow.libraries import switch_off_calls_home

switch_off_calls_home()
os.execvp(sys.argv[1], sys.argv[1:])
