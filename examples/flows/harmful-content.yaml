# yaml-language-server: $schema=../../docs/flow.schema.json
# For the hook on_reject.
description: Keep harmful content as evidence, and have the safety team say what to do about it.
steps:
  preserve:
    if: =contains(['sexual', 'violence', 'hate'], asset.decision.reason_code)
    asset:
      hold: =join(' ', ['Rejected for', asset.decision.reason_code])
  safety_team:
    needs: preserve
    suspend:
      prompt: =join('', ['Must "', asset.title, '" be reported?'])
      choices: [report, close]
    timeout_seconds: 86400
    fallback:
      pass: {answer: report, actor: nobody within a day}
  report:
    needs: safety_team
    if: =safety_team.output.answer == 'report'
    return:
      sha256: =asset.source.sha256
      rejected_by: =asset.decision.actor
      grounds: =asset.decision.reason_code
      reported_by: =safety_team.output.actor
