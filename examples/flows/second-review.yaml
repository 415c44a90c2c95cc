# yaml-language-server: $schema=../../docs/flow.schema.json
# For the hook before_review.
description: Two people look at a title that goes black or freezes.
steps:
  scan:
    call: analyze
  second_look:
    if: =scan.findings[?kind == 'black' || kind == 'frozen']
    asset:
      second_review: The picture is black or frozen in places.
      reason_code: quality
