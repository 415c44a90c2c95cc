# yaml-language-server: $schema=../../docs/flow.schema.json
# For the hook after_ingest. The function is title-check.js, which the config file names.
description: Reject spam by its title, before anything is encoded.
inputs:
  phrases: {type: array, items: {type: string}, default: [free money, click here]}
steps:
  check:
    call: title-check
    with:
      title: =asset.title
      phrases: =input.phrases
    timeout_seconds: 10
  refuse:
    if: =check.output.matches
    asset:
      reject: =join(' ', ['The title has', join(', ', check.output.matches)])
      reason_code: spam
