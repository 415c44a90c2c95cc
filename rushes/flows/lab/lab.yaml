description: Encode sources under several profiles, and compare their rate, quality and cost.
inputs:
  trials: {type: array, minItems: 1}
  baseline: {type: string}
steps:
  encode:
    foreach: =input.trials
    concurrency: 100
    call: lab-trial
    with:
      source: =item.source
      title: =item.title
      name: =item.name
      profile: =item.profile
      crf_offset: =item.crf_offset
    priority: 5
    timeout_seconds: 21600
  compare:
    needs: encode
    call: lab-report
    with: {trials: =encode.output, baseline: =input.baseline}
    priority: 5
  done:
    needs: compare
    return: =compare.output
