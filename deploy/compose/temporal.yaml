# Temporal's dynamic configuration. docs/deployment.md says what each is for.
matching.enableFairness: [{value: true}]
matching.numTaskqueueReadPartitions: [{value: 1}]
matching.numTaskqueueWritePartitions: [{value: 1}]
matching.TaskQueueInfoByBuildIdTTL: [{value: 200ms}]
history.transferProcessorMaxPollRPS: [{value: 1000}]
frontend.WorkerHeartbeatsEnabled: [{value: true}]
frontend.ListWorkersEnabled: [{value: true}]
