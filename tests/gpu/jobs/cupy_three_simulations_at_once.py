"""Runs a wave simulation for three speeds in three processes, as it did on the CPU.

Nothing is read back until a simulation has ended, so the queues never empty.

Expect: shared_gpu
"""
import multiprocessing

import cupy as cp

SIZE = 8192
STEPS = 900


def simulate(speed):
    now = cp.zeros((SIZE, SIZE), dtype=cp.float32)
    now[SIZE // 2, SIZE // 2] = 1
    before = now.copy()
    for _ in range(STEPS):
        around = now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:]
        before[1:-1, 1:-1] = (speed * around + (2 - 4 * speed) * now[1:-1, 1:-1]
                              - before[1:-1, 1:-1])
        now, before = before, now
    print(speed, float(now[0, 0]))


def main():
    workers = [multiprocessing.get_context("fork").Process(target=simulate, args=(speed,))
               for speed in (0.1, 0.2, 0.3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
