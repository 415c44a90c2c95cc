# yaml-language-server: $schema=../../docs/flow.schema.json
# For the hook after_ingest.
description: One asset in five is encoded with the efficient profile.
steps:
  trial:
    split: {usual: 80, candidate: 20}
  usual:
    pass: as the submitter asked
  candidate:
    asset: {profile: efficient}
  done:
    return: =trial.output
