"""The program that hosts llama.cpp. `server.py` starts it and is its only client.

It reads one line of settings, answers with its address, and lives until its stdin closes, which
also happens when dagrep is killed outright.
"""

import json
import os
import sys

import xllamacpp  # type: ignore[import-untyped]


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    # Keep the reply apart from anything that native code prints.
    reply = os.dup(1)
    os.dup2(2, 1)

    params = xllamacpp.CommonParams()
    params.model.path = settings["model"]
    params.n_ctx = settings["context_tokens"]
    params.slot_save_path = settings["states"]
    params.api_keys = [settings["key"]]
    params.hostnames = ["127.0.0.1"]
    params.ui = False
    params.verbosity = 1  # errors only
    params.warmup = False
    params.n_parallel = 1
    params.cache_ram_mib = 0  # or it keeps up to 8 GB of old prompts
    params.n_batch = params.n_ubatch = 128  # a cancelled call stops between batches
    params.sse_ping_interval = 1
    if (
        hasattr(os, "sched_getaffinity")
        and (cores := len(os.sched_getaffinity(0))) != os.cpu_count()
    ):
        # llama.cpp counts the machine's cores, not those that this process may use.
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores

    server = xllamacpp.Server(params)
    try:
        os.write(reply, f"{server.listening_address}\n".encode())
        sys.stdin.read()
    finally:
        os._exit(0)  # an orderly shutdown would wait for the work in hand


if __name__ == "__main__":
    main()
