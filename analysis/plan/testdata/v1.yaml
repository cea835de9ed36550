version: 1
tokens_per_step: 262144
total_tokens: 2T
throughput: 500k
start: 2030-01-01
deadline: 2030-01-31
checkpoints: 2%
evaluation: 1%
restarts: 3%
target_device: H200
devices_per_node: 8
grow_batch: true
measured_microbatches: 8
currency: USD
prices:
  H100: 2.50
  H200: 3.10
