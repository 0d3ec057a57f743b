"""Runs a bare program on an emulated Cortex-M4, whose only function is `run(const float *input, int32_t *sums)`.

usage: run_on_cortex_m.py PROGRAM.bin ENTRY INPUT.bin SAMPLES SUMS OUT.bin
The program is linked at address 0. ENTRY is the function's address, in hexadecimal, and SUMS their number for one sample.
"""

import sys
from pathlib import Path

from unicorn import UC_ARCH_ARM, UC_MODE_MCLASS, UC_MODE_THUMB, Uc, arm_const

INPUT, OUTPUT, STACK, END = (megabytes << 20 for megabytes in (32, 40, 48, 64))


def run(program: bytes, entry: int, samples: list[bytes], sums: int) -> bytes:
    core = Uc(UC_ARCH_ARM, UC_MODE_THUMB | UC_MODE_MCLASS)
    core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
    core.mem_map(0, END)
    core.mem_write(0, program)
    found = b""
    for sample in samples:
        core.mem_write(INPUT, sample)
        for name, value in {"R0": INPUT, "R1": OUTPUT, "SP": STACK, "LR": STACK | 1}.items():
            core.reg_write(getattr(arm_const, f"UC_ARM_REG_{name}"), value)
        core.emu_start(entry | 1, STACK)
        found += core.mem_read(OUTPUT, 4 * sums)
    return found


if __name__ == "__main__":
    program, entry, given, count, sums, out = sys.argv[1:]
    data = Path(given).read_bytes()
    size = len(data) // int(count)
    samples = [data[at : at + size] for at in range(0, len(data), size)]
    Path(out).write_bytes(run(Path(program).read_bytes(), int(entry, 16), samples, int(sums)))
