"""Which values a case may give a setting by itself. The others need `--set` as well.

Lockstep lets a case choose among a setting's choices, and give a number for a number. This narrows
that where a switch reaches outside the compile, and widens it where a text is only compared.
"""

import re
from typing import Any, get_args

from lockstep_adapter import Json

from .settings import entry_of

# These write dumps, logs or profiles, or talk to a server.
REACHES_OUT = re.compile(
    r"^(trace|aot_inductor|aot_inductor_mode|autoheuristic_collect)\.|^debug$|remote|proton|tlparse"
    r"|(^|[._])(save|dump)_|_debug$|^profile_bandwidth|objgraph|generate_test_runner"
    r"|^(dynamo|functorch)\..*(debug|log|record|profil|repro|precompile|pgo|trace_|visual|aot_compile)"
)
# Names of ops, passes and backends, which Inductor looks up among its own.
ONLY_COMPARED = re.compile(
    r"custom_should_partition_ops|cudagraph_unsafe_unbacked_ops|disabled_passes|\w+_fusion_options"
    r"|max_autotune_\w+_backends|\w+\.inject_\w+_bug_TESTING_ONLY"
)
LISTED = {
    # The minifiers write scripts into the working folder, and others import further packages.
    "compiler": ["inductor", "eager", "aot_eager", "aot_eager_decomp_partition", "cudagraphs"],
    "cpp.enable_floating_point_contract_flag": ["off", "on", "fast"],
    "functorch.backward_pass_autocast": ["same_as_forward", "off"],
}


def may_be_text(name: str) -> bool:
    module, entry = entry_of(name)
    if entry not in module._config:
        return False
    declared: Any = module._config[entry].value_type
    kinds = set(get_args(declared) or [declared]) - {type(None)}
    return not kinds or not kinds <= {bool, int, float}


def with_consent(setting: Json) -> Json:
    """The description of a setting, with `in_case` where Lockstep's own rule does not fit."""
    name = setting["name"]
    if name in LISTED:
        return setting | {"in_case": LISTED[name]}
    if ONLY_COMPARED.fullmatch(name):
        return setting | {"in_case": True}
    # Even a number can be the name of a file.
    is_text = not setting.get("choices") and may_be_text(name)
    return setting | {"in_case": False} if is_text or REACHES_OUT.search(name) else setting
