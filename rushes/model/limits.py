"""What Rushes refuses. Each limit sits above real use: 8K, 12 hours, a broadcast master's tracks."""

SOURCE_BYTES = 4 * 2**40
SECONDS = 24 * 3600
PIXELS = 8192 * 8192
FRAME_RATE = 1000
PACKETS = 50_000_000
TAIL_BYTES = 64 * 2**20  # an MP4's index, sent ahead
TRACKS = 64  # of each kind
JUMPS = 1000
ATTACHMENT_BYTES = 8 * 2**20  # a subtitle file or a watermark
METADATA_BYTES = 16 * 2**10
REQUEST_BYTES = 32 * 2**20  # any request but an upload
BULK_ITEMS = 500
WEBHOOKS = 20  # of a tenant
FUNCTION_REPLY_BYTES = 32 * 2**20
FUNCTION_VALUE_BYTES = 256 * 2**10  # an input or an output that passes through a history
FUNCTION_FINDINGS = 100_000  # of one call
FUNCTION_FILES = 100  # of one call, each as large as an attachment
FLOW_BYTES = 128 * 2**10  # with its sub-flows; a job holds five, in a payload of 2 MiB
FLOW_STEPS = 100
SUB_FLOWS = 50
FOREACH_ITEMS = 100_000
VALUE_BYTES = 64 * 2**20  # what an expression or a foreach gives
