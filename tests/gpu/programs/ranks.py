"""One rank under torchrun, on the first GPU."""
import torch
import torch.distributed as distributed

distributed.init_process_group("gloo")
values = torch.ones(4, device="cuda")
for _ in range(10 + distributed.get_rank()):
    values.sign_()
distributed.all_reduce(values)
assert values.tolist() == [distributed.get_world_size()] * 4
distributed.destroy_process_group()
