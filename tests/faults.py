"""Commands in child processes that can be killed or starved. They fork from one warm parent."""

import multiprocessing
import os
import signal
import sys

# Imported here so that no child pays for them.
import accelerate  # noqa: F401
import pyarrow.acero
import pyarrow.dataset  # noqa: F401
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaForCausalLM  # noqa: F401

from depthcal.cli import main
from depthcal.ingest.importers import importing  # noqa: F401
from depthcal.ingest.measuring import runner
from depthcal.models.local import LocalBackend
from depthcal.questions import atlas
from depthcal.store import database

atlas.questions("en")


def _child(arguments, log, file_size, writing):
    import resource

    sys.stderr = sys.stdout = log.open("w", buffering=1)
    runner.WRITE_EVERY = 0
    LocalBackend.window = 3
    if file_size:  # writes past this size fail, as on a full disk
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
    original = database.writing

    def announced(path):
        writing.set()
        return original(path)

    database.writing = announced
    main([str(argument) for argument in arguments])


def start(arguments, log, file_size=None):
    """The process, and an event that is set when it begins its first write."""
    context = multiprocessing.get_context("forkserver")
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    context.set_forkserver_preload([__name__])
    writing = context.Event()
    process = context.Process(target=_child, args=(arguments, log, file_size, writing))
    process.start()
    return process, writing
