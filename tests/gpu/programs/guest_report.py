"""How a program that profiles itself talks to its test."""
import json
import select
import sys


def while_profiling():
    print("profiling", flush=True)
    sys.stdin.readline()


def report(recorded, work):
    """Then keeps the GPU at work until standard input ends."""
    print("recorded", json.dumps(recorded, sort_keys=True), flush=True)
    while not select.select([sys.stdin], [], [], 0.01)[0]:
        work()
