"""Forks before and after CUDA starts, spawns, launches from short threads, and ends in an exec."""
import multiprocessing
import os
import sys
import threading

import torch


def launch(times):
    values = torch.zeros(1, device="cuda")
    for _ in range(times):
        values.cos_()
    values.item()


def in_child(method, times):
    child = multiprocessing.get_context(method).Process(target=launch, args=(times,))
    child.start()
    child.join()
    assert child.exitcode == 0


if __name__ == "__main__":
    in_child("fork", 10)
    launch(100)
    loader = torch.utils.data.DataLoader(range(64), batch_size=8, num_workers=2, pin_memory=True,
                                         multiprocessing_context="fork")
    assert sum(batch.cuda().sum().item() for _ in range(2) for batch in loader) == 63 * 64
    in_child("spawn", 30)
    for _ in range(2000):
        thread = threading.Thread(target=launch, args=(1,))
        thread.start()
        thread.join()
    print("done", flush=True)
    sys.stdin.readline()
    os.execvp("echo", ["echo", "replaced"])
