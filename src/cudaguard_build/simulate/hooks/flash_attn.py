"""flash-attn, whose setup.py downloads a prebuilt wheel unless it is told not to."""

from ..hook import Hook

HOOK = Hook("flash-attn", rebuild_variables=("FLASH_ATTENTION_FORCE_BUILD=TRUE",))
