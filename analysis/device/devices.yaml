# The built-in profiles. Each entry has the keys of a user's device file
# (docs/devices.md), and `detect` for how the part shows in a trace. Where
# several parts fit a trace equally, the first is taken.
# Most sources quote the vendors' data sheets at second hand.
sources:
  AIC: ai-dynamo/aiconfigurator, aic-core/src/aiconfigurator_core/systems
  DS: ArthurChiao/arthurchiao.github.io, _posts/2023-10-25-gpu-data-sheets.md
  GS: winston-zhang-orz/gpu-specs, specs.md
  HM: hmc-tech.com/gpus/nvidia-b200-vs-nvidia-gb200
  LP: citsjtu2020/LLM-Prof, hardware_spec.md
  LT: Lightning-AI/pytorch-lightning, src/lightning/fabric/utilities/throughput.py
  ML: stas00/ml-engineering, compute/accelerator/README.md
  MS: Ascend/msmodeling, tensor_cast/device.py
  NC: karpathy/nanochat, nanochat/common.py
  NET: stas00/ml-engineering, network/README.md
  OC: mredenti/PowerCapping, configuration/OpenCL_benchmark.md
  PT: pytorch/pytorch, torch/_inductor/analysis/device_info.py
  RO: ROCm/ROCm, docs/conceptual/gpu-arch
  SB: jax-ml/scaling-book, tpus.md
  TB: pytorch/torchtitan, benchmarks/asyncTP_llama3_h100_2025-06_torchtitan.md
  TH: tomshardware.com/pc-components/gpus/amds-instinct-mi355x-accelerator-will-consume-1-400-watts
  TL: AMD-AGI/TraceLens, TraceLens/Agent/Analysis/utils/arch
  TT: pytorch/torchtitan, torchtitan/tools/utils.py
  VE: vengineer.hatenablog.com/entry/2023/12/11/080000
  WD: waredb.com/processor/nvidia-geforce-rtx-4090
devices:
- name: V100 SXM2 32GB
  aliases: [V100, V100 SXM2, V100 32GB]
  vendor: NVIDIA
  matrix_tflops: {fp16: 125}
  vector_tflops: {fp64: 7.8, fp32: 15.7, fp16: 31.3}
  memory_gib: 32
  memory_gb_per_s: 900
  links: [{name: node, devices: 8, gb_per_s: 150}]
  unverified: [links.node.devices]
  sources: [LT, GS, NET]
  detect: {names: [V100-SXM2-32GB], units: 80, capability: "7.0"}
- name: V100 SXM2 16GB
  base: V100
  aliases: [V100 16GB]
  memory_gib: 16
  detect: {names: [V100-SXM2-16GB], units: 80, capability: "7.0"}
- name: V100 PCIe 32GB
  base: V100
  aliases: [V100 PCIe]
  matrix_tflops: {fp16: 112}
  vector_tflops: {fp64: 7, fp32: 14, fp16: 28.3}
  links: [{name: node, gb_per_s: 16}]
  sources: [LT, GS, DS]
  detect: {names: [V100-PCIE-32GB], units: 80, capability: "7.0"}
- name: V100 PCIe 16GB
  base: V100 PCIe
  memory_gib: 16
  detect: {names: [V100-PCIE-16GB], units: 80, capability: "7.0"}
- name: V100 DGXS 32GB
  base: V100
  aliases: [V100 DGXS]
  links: [{name: node, devices: 4, gb_per_s: 100}]
  unverified: [links.node]
  derived: [matrix_tflops, vector_tflops]
  note: The DGX Station's card, with the peaks of the SXM2.
  detect: {names: [V100-DGXS-32GB], units: 80, capability: "7.0"}
- name: V100 DGXS 16GB
  base: V100 DGXS
  memory_gib: 16
  detect: {names: [V100-DGXS-16GB], units: 80, capability: "7.0"}
- name: RTX 2080 Ti
  aliases: [2080 Ti]
  vendor: NVIDIA
  matrix_tflops: {fp16: 56.9, int8: 227.7}
  vector_tflops: {fp32: 14.2, fp16: 28.5}
  memory_gib: 11
  memory_gb_per_s: 616
  links: [{name: node, gb_per_s: 16}]
  unverified: [memory_gb_per_s, links.node]
  derived: [matrix_tflops.fp16]
  sources: [LT]
  note: The Founders Edition. The fp16 peak is with fp32 sums, a quarter of the int8 one.
  detect: {names: [RTX 2080 Ti], units: 68, capability: "7.5"}
- name: T4
  vendor: NVIDIA
  matrix_tflops: {fp16: 65, int8: 130}
  vector_tflops: {fp32: 8.1}
  memory_gib: 16
  memory_gb_per_s: 300
  links: [{name: node, gb_per_s: 16}]
  sources: [LT, GS, DS]
  detect: {names: [T4], units: 40, capability: "7.5"}
- name: A10
  vendor: NVIDIA
  matrix_tflops: {tf32: 62.5, bf16: 125, fp16: 125, int8: 250}
  vector_tflops: {fp64: 1, fp32: 31.2, fp16: 31.2}
  memory_gib: 24
  memory_gb_per_s: 600
  links: [{name: node, gb_per_s: 32}]
  derived: [links.node]
  sources: [GS, DS]
  detect: {names: [A10], units: 72, capability: "8.6"}
- name: A10G
  vendor: NVIDIA
  matrix_tflops: {tf32: 35, bf16: 70, fp16: 70, int8: 140}
  vector_tflops: {fp32: 35}
  memory_gib: 24
  memory_gb_per_s: 600
  links: [{name: node, gb_per_s: 32}]
  unverified: [matrix_tflops, vector_tflops]
  derived: [memory_gb_per_s, links.node]
  sources: [GS]
  note: It has the A10's memory. Most public tables give 70 TFLOP/s, and some repeat the A10's 125.
  detect: {names: [A10G], units: 80, capability: "8.6"}
- name: A40
  vendor: NVIDIA
  matrix_tflops: {tf32: 74.8, bf16: 149.7, fp16: 149.7, int8: 299.3}
  vector_tflops: {fp32: 37.4, fp16: 37.4}
  memory_gib: 48
  memory_gb_per_s: 696
  links: [{name: node, gb_per_s: 32}]
  unverified: [memory_gb_per_s, links.node]
  sources: [LT, NC]
  detect: {names: [A40], units: 84, capability: "8.6"}
- name: RTX A6000
  aliases: [A6000]
  vendor: NVIDIA
  matrix_tflops: {tf32: 77.4, bf16: 154.8, fp16: 154.8, int8: 309.7}
  vector_tflops: {fp32: 38.7, fp16: 38.7}
  memory_gib: 48
  memory_gb_per_s: 768
  links: [{name: node, gb_per_s: 32}]
  unverified: [memory_gb_per_s, links.node]
  derived: [matrix_tflops.bf16, matrix_tflops.fp16]
  sources: [LT]
  detect: {names: [RTX A6000], units: 84, capability: "8.6"}
- name: RTX 3090
  aliases: ["3090"]
  vendor: NVIDIA
  matrix_tflops: {tf32: 35.6, bf16: 71, fp16: 71, int8: 284}
  vector_tflops: {fp32: 35.6, fp16: 35.6}
  memory_gib: 24
  memory_gb_per_s: 936
  links: [{name: node, gb_per_s: 32}]
  unverified: [memory_gb_per_s, links.node]
  sources: [LT, NC]
  detect: {names: [RTX 3090], units: 82, capability: "8.6"}
- name: A100 SXM 80GB
  aliases: [A100, A100 SXM, A100 80GB, A100 SXM 80]
  vendor: NVIDIA
  matrix_tflops: {fp64: 19.5, tf32: 156, bf16: 312, fp16: 312, int8: 624}
  vector_tflops: {fp32: 19.5, fp16: 78}
  memory_gib: 80
  memory_gb_per_s: 2039
  links: [{name: node, devices: 8, gb_per_s: 300}, {name: network, gb_per_s: 25}]
  sources: [GS, AIC]
  detect: {names: [A100-SXM4-80GB, PG509-210, A100-PG509-210], units: 108, capability: "8.0"}
- name: A100 SXM 40GB
  base: A100
  aliases: [A100 40GB, A100 SXM 40]
  memory_gib: 40
  memory_gb_per_s: 1555
  derived: [links.node.devices, links.network]
  sources: [GS, NET]
  detect: {names: [A100-SXM4-40GB, A100-PG509-200], units: 108, capability: "8.0"}
- name: A100 PCIe 80GB
  base: A100
  aliases: [A100 PCIe, A100 PCIe 80]
  memory_gb_per_s: 1935
  links: [{name: node, devices: 8, gb_per_s: 32}, {name: network, gb_per_s: 25}]
  detect: {names: [A100 80GB PCIe], units: 108, capability: "8.0"}
- name: A100 PCIe 40GB
  base: A100 PCIe
  aliases: [A100 PCIe 40]
  memory_gib: 40
  memory_gb_per_s: 1555
  detect: {names: [A100-PCIE-40GB], units: 108, capability: "8.0"}
- name: A800 SXM 80GB
  base: A100
  aliases: [A800, A800 SXM, A800 SXM 80]
  links: [{name: node, devices: 8, gb_per_s: 200}, {name: network, gb_per_s: 25}]
  derived: [matrix_tflops.fp64, matrix_tflops.tf32, vector_tflops, links.node.devices, links.network]
  sources: [LP, DS]
  detect: {names: [A800-SXM4-80GB], units: 108, capability: "8.0"}
- name: A800 PCIe 80GB
  base: A100 PCIe
  aliases: [A800 PCIe]
  derived: [matrix_tflops, vector_tflops, memory_gb_per_s, links.node, links.network]
  sources: [DS, GS]
  note: An A100 PCIe with a slower NVLink bridge, which neither profile counts.
  detect: {names: [A800 80GB PCIe], units: 108, capability: "8.0"}
- name: L4
  vendor: NVIDIA
  matrix_tflops: {tf32: 60, bf16: 121, fp16: 121, fp8: 242, int8: 242}
  vector_tflops: {fp64: 0.5, fp32: 30.3, fp16: 30.3}
  memory_gib: 24
  memory_gb_per_s: 300
  links: [{name: node, devices: 8, gb_per_s: 32}, {name: network, gb_per_s: 25}]
  sources: [GS, AIC]
  detect: {names: [L4], units: 58, capability: "8.9"}
- name: L20
  vendor: NVIDIA
  matrix_tflops: {tf32: 59.8, bf16: 119.5, fp16: 119.5, fp8: 239, int8: 239}
  vector_tflops: {fp32: 59.8}
  memory_gib: 48
  memory_gb_per_s: 864
  links: [{name: node, gb_per_s: 32}]
  derived: [matrix_tflops.fp8]
  sources: [DS]
  detect: {names: [L20], units: 92, capability: "8.9"}
- name: L40
  vendor: NVIDIA
  matrix_tflops: {tf32: 90.5, bf16: 181, fp16: 181, fp8: 362, int8: 362}
  vector_tflops: {fp32: 90.5}
  memory_gib: 48
  memory_gb_per_s: 864
  links: [{name: node, gb_per_s: 32}]
  derived: [matrix_tflops.fp8, memory_gb_per_s, links.node]
  sources: [LT, GS]
  detect: {names: [L40], units: 142, capability: "8.9"}
- name: L40S
  vendor: NVIDIA
  matrix_tflops: {tf32: 183, bf16: 362, fp16: 362, fp8: 733, int8: 733}
  vector_tflops: {fp64: 1.4, fp32: 91.6, fp16: 91.6}
  memory_gib: 48
  memory_gb_per_s: 864
  links: [{name: node, devices: 8, gb_per_s: 32}, {name: network, gb_per_s: 50}]
  sources: [GS, AIC]
  detect: {names: [L40S], units: 142, capability: "8.9"}
- name: RTX 4090
  aliases: ["4090"]
  vendor: NVIDIA
  matrix_tflops: {tf32: 82.6, bf16: 165.2, fp16: 165.2, fp8: 330.3, int8: 660.6}
  vector_tflops: {fp64: 1.3, fp32: 82.6, fp16: 82.6}
  memory_gib: 24
  memory_gb_per_s: 1008
  links: [{name: node, gb_per_s: 32}]
  derived: [links.node]
  sources: [WD, GS]
  detect: {names: [RTX 4090], units: 128, capability: "8.9"}
- name: H100 SXM
  aliases: [H100, H100 80GB, H100 SXM5]
  vendor: NVIDIA
  matrix_tflops: {fp64: 67, tf32: 494.7, bf16: 989.4, fp16: 989.4, fp8: 1979, int8: 1979}
  vector_tflops: {fp32: 66.9, fp16: 134}
  memory_gib: 80
  memory_gb_per_s: 3350
  links: [{name: node, devices: 8, gb_per_s: 450}, {name: network, gb_per_s: 50}]
  derived: [vector_tflops.fp16]
  sources: [LT, ML, PT, AIC]
  detect: {names: [H100 80GB HBM3, H100, H100 SXM, H100 SXM5 80GB], units: 132, capability: "9.0"}
- name: H100 PCIe
  vendor: NVIDIA
  matrix_tflops: {fp64: 51, tf32: 378, bf16: 756, fp16: 756, fp8: 1513, int8: 1513}
  vector_tflops: {fp32: 51.2, fp16: 102}
  memory_gib: 80
  memory_gb_per_s: 2000
  links: [{name: node, devices: 8, gb_per_s: 64}, {name: network, gb_per_s: 50}]
  derived: [vector_tflops.fp16]
  sources: [LT, GS, AIC]
  detect: {names: [H100 PCIe], units: 114, capability: "9.0"}
- name: H100 NVL
  vendor: NVIDIA
  matrix_tflops: {fp64: 60, tf32: 418, bf16: 835, fp16: 835, fp8: 1670, int8: 1670}
  vector_tflops: {fp32: 60, fp16: 120}
  memory_gib: 94
  memory_gb_per_s: 3900
  links: [{name: pair, devices: 2, gb_per_s: 300}, {name: node, gb_per_s: 64}]
  unverified: [matrix_tflops.fp64, vector_tflops, links.pair]
  derived: [matrix_tflops.tf32, matrix_tflops.fp8, matrix_tflops.int8, links.node]
  sources: [TT, ML]
  note: One card of a bridged pair.
  detect: {names: [H100 NVL], units: 132, capability: "9.0"}
- name: H100 96GB
  base: H100
  aliases: [H100 96GB HBM2e]
  vector_tflops: {fp16: 134}
  memory_gib: 96
  memory_gb_per_s: 2400
  unverified: [matrix_tflops, vector_tflops]
  derived: [links.node]
  sources: [TB]
  note: No compute peak was found for this 500 W part. Those of the H100 SXM stand in as a ceiling.
  detect: {names: [H100], units: 132, capability: "9.0"}
- name: H800 SXM
  base: H100
  aliases: [H800]
  matrix_tflops: {fp64: 1, bf16: 989, fp16: 989}
  links: [{name: node, devices: 8, gb_per_s: 200}, {name: network, gb_per_s: 50}]
  unverified: [matrix_tflops.fp64]
  derived: [matrix_tflops.tf32, matrix_tflops.fp8, vector_tflops, links.node.devices, links.network]
  sources: [LP, DS]
  detect: {names: [H800], units: 132, capability: "9.0"}
- name: H800 PCIe
  base: H100 PCIe
  matrix_tflops: {fp64: 0.8}
  unverified: [matrix_tflops.fp64]
  derived: [matrix_tflops.tf32, matrix_tflops.fp8, matrix_tflops.int8, vector_tflops, memory_gb_per_s, links.node, links.network]
  sources: [NC, DS]
  detect: {names: [H800 PCIe], units: 114, capability: "9.0"}
- name: H200 SXM
  base: H100
  aliases: [H200]
  matrix_tflops: {tf32: 494.5, bf16: 989, fp16: 989}
  vector_tflops: {fp32: 67}
  memory_gib: 141
  memory_gb_per_s: 4800
  derived: [matrix_tflops.fp64]
  sources: [ML, AIC]
  detect: {names: [H200], units: 132, capability: "9.0"}
- name: H200 NVL
  base: H100 NVL
  memory_gib: 141
  memory_gb_per_s: 4800
  links: [{name: bridge, devices: 4, gb_per_s: 450}, {name: node, gb_per_s: 64}]
  unverified: [matrix_tflops.fp64, vector_tflops, links.bridge]
  derived: [matrix_tflops.tf32, matrix_tflops.fp8, matrix_tflops.int8, memory_gb_per_s, links.node]
  sources: [NC, ML]
  note: One card. A bridge joins two or four.
  detect: {names: [H200 NVL], units: 132, capability: "9.0"}
- name: H20 96GB
  aliases: [H20]
  vendor: NVIDIA
  matrix_tflops: {tf32: 74, bf16: 148, fp16: 148, fp8: 296, int8: 296}
  vector_tflops: {fp32: 44}
  memory_gib: 96
  memory_gb_per_s: 4000
  links: [{name: node, devices: 8, gb_per_s: 450}]
  unverified: [links.node.devices]
  derived: [matrix_tflops.fp8]
  sources: [TT, DS, LP]
  detect: {names: [H20], units: 78, capability: "9.0"}
- name: H20 141GB
  base: H20
  memory_gib: 141
  memory_gb_per_s: 4800
  detect: {names: [H20-3e, H20], units: 78, capability: "9.0"}
- name: GH200 96GB
  base: H200
  aliases: [GH200]
  memory_gib: 96
  memory_gb_per_s: 4000
  links: [{name: node, devices: 4, gb_per_s: 450}]
  unverified: [links.node.devices]
  sources: [ML, NET, OC]
  note: A node holds one to four.
  detect: {names: [GH200 480GB, GH200 120GB, GH200 96GB HBM3], units: 132, capability: "9.0"}
- name: GH200 141GB
  base: GH200
  memory_gib: 141
  memory_gb_per_s: 4800
  note: A node holds one to four.
  detect: {names: [GH200 480GB, GH200 120GB, GH200 144G HBM3e], units: 132, capability: "9.0"}
- name: B200
  vendor: NVIDIA
  matrix_tflops: {tf32: 1125, bf16: 2250, fp16: 2250, fp8: 4500, int8: 4500, fp4: 9000}
  vector_tflops: {fp64: 37.5, fp32: 75, fp16: 150}
  memory_gib: 180
  memory_gb_per_s: 7700
  links: [{name: node, devices: 8, gb_per_s: 900}, {name: network, gb_per_s: 50}]
  sources: [AIC, ML, HM]
  note: The network is that of a DGX B200, with one 400 Gb/s card for each device.
  detect: {names: [B200], units: 148, capability: "10.0"}
- name: GB200
  vendor: NVIDIA
  matrix_tflops: {tf32: 1250, bf16: 2500, fp16: 2500, fp8: 5000, int8: 5000, fp4: 10000}
  vector_tflops: {fp64: 40, fp32: 80, fp16: 160}
  memory_gib: 185
  memory_gb_per_s: 8000
  links: [{name: node, devices: 4, gb_per_s: 900}, {name: rack, devices: 72, gb_per_s: 900}, {name: network, gb_per_s: 100}]
  unverified: [links.network]
  derived: [vector_tflops.fp64, vector_tflops.fp16]
  sources: [AIC, ML, HM]
  note: One of the superchip's two GPUs. The network is that of 800 Gb/s cards; racks with 400 Gb/s cards have half.
  detect: {names: [GB200], units: 152, capability: "10.0"}
- name: B300
  vendor: NVIDIA
  matrix_tflops: {tf32: 1125, bf16: 2250, fp16: 2250, fp8: 4500, int8: 153.5, fp4: 14000}
  vector_tflops: {fp32: 75, fp16: 150}
  memory_gib: 270
  memory_gb_per_s: 7750
  links: [{name: node, devices: 8, gb_per_s: 900}, {name: network, gb_per_s: 100}]
  derived: [matrix_tflops.tf32, vector_tflops]
  sources: [AIC]
  detect: {names: [B300, B300 SXM6, B300 SXM6 AC, B300 SXM6 PC], units: 148, capability: "10.3"}
- name: GB300
  vendor: NVIDIA
  matrix_tflops: {tf32: 1250, bf16: 2500, fp16: 2500, fp8: 5000, int8: 165, fp4: 15000}
  vector_tflops: {fp32: 80, fp16: 160}
  memory_gib: 278
  memory_gb_per_s: 8000
  links: [{name: node, devices: 4, gb_per_s: 900}, {name: rack, devices: 72, gb_per_s: 900}, {name: network, gb_per_s: 100}]
  derived: [matrix_tflops.tf32, vector_tflops]
  sources: [AIC]
  note: One of the superchip's two GPUs.
  detect: {names: [GB300], units: 152, capability: "10.3"}
- name: RTX PRO 6000 Server
  aliases: [RTX PRO 6000]
  vendor: NVIDIA
  matrix_tflops: {tf32: 233.9, bf16: 467.8, fp16: 467.8, fp8: 935.6, int8: 935.6, fp4: 1871.2}
  vector_tflops: {fp32: 117}
  memory_gib: 96
  memory_gb_per_s: 1792
  links: [{name: node, gb_per_s: 64}]
  unverified: [memory_gb_per_s]
  derived: [matrix_tflops.tf32, vector_tflops]
  sources: [AIC]
  note: At 2,430 MHz. The bandwidth is the workstation card's, and stands in as a ceiling.
  detect: {names: [RTX PRO 6000 Blackwell Server Edition], units: 188, capability: "12.0"}
- name: RTX PRO 6000 Workstation
  base: RTX PRO 6000
  matrix_tflops: {tf32: 251.9, bf16: 503.8, fp16: 503.8, fp8: 1007.6, int8: 1007.6, fp4: 2015.2}
  vector_tflops: {fp32: 126}
  memory_gb_per_s: 1792
  derived: [matrix_tflops, vector_tflops]
  note: The server card's peaks at 2,617 MHz. For the slower Max-Q they are a ceiling.
  detect: {names: [RTX PRO 6000 Blackwell Workstation Edition, RTX PRO 6000 Blackwell Max-Q Workstation Edition], units: 188, capability: "12.0"}
- name: RTX 5090
  aliases: ["5090"]
  vendor: NVIDIA
  matrix_tflops: {tf32: 104.8, bf16: 209.5, fp16: 209.5, fp8: 419, int8: 838, fp4: 1676}
  vector_tflops: {fp32: 104.8, fp16: 104.8}
  memory_gib: 32
  memory_gb_per_s: 1792
  links: [{name: node, gb_per_s: 64}]
  unverified: [matrix_tflops.fp4, memory_gb_per_s, links.node]
  derived: [matrix_tflops.tf32, matrix_tflops.fp8, matrix_tflops.int8, vector_tflops]
  sources: [NC]
  detect: {names: [RTX 5090], units: 170, capability: "12.0"}
- name: MI210
  aliases: [MI250]
  vendor: AMD
  matrix_tflops: {fp64: 45.3, fp32: 45.3, bf16: 181, fp16: 181, int8: 181}
  vector_tflops: {fp32: 22.6}
  memory_gib: 64
  memory_gb_per_s: 1600
  links: [{name: node, gb_per_s: 32}]
  derived: [vector_tflops.fp32, links.node]
  sources: [PT, RO]
  note: One die of an MI250 looks the same in a trace and has the same peaks, but faster links.
  detect: {names: [MI210, MI250, MI250X/MI250], units: 104, capability: "9.0"}
- name: MI250X
  vendor: AMD
  matrix_tflops: {fp64: 47.9, fp32: 47.9, bf16: 191.5, fp16: 191.5, int8: 191.5}
  vector_tflops: {fp32: 23.9}
  memory_gib: 64
  memory_gb_per_s: 1600
  links: [{name: pair, devices: 2, gb_per_s: 200}, {name: node, devices: 8, gb_per_s: 50}]
  derived: [matrix_tflops.fp64, matrix_tflops.fp32, matrix_tflops.int8, vector_tflops.fp32, memory_gib]
  sources: [TT, ML, RO]
  note: One of the package's two dies.
  detect: {names: [MI250X, MI250X/MI250], units: 110, capability: "9.0"}
- name: MI300X
  vendor: AMD
  matrix_tflops: {fp64: 163.4, fp32: 163.4, tf32: 653.7, bf16: 1307.4, fp16: 1307.4, fp8: 2614.9, int8: 2614.9}
  vector_tflops: {fp32: 163.4}
  memory_gib: 192
  memory_gb_per_s: 5300
  links: [{name: node, devices: 8, gb_per_s: 448, mesh: true}, {name: network, gb_per_s: 50}]
  unverified: [links.network]
  sources: [RO, PT, NET]
  detect: {names: [MI300X, MI300X VF, MI300X OAM], units: 304, capability: "9.4"}
- name: MI300A
  vendor: AMD
  matrix_tflops: {fp64: 122.6, fp32: 122.6, tf32: 490.3, bf16: 980.6, fp16: 980.6, fp8: 1961.2, int8: 1961.2}
  vector_tflops: {fp32: 122.6}
  memory_gib: 128
  memory_gb_per_s: 5300
  links: [{name: node, devices: 4, gb_per_s: 384, mesh: true}]
  unverified: [links.node]
  derived: [matrix_tflops.tf32, matrix_tflops.fp8]
  sources: [VE, NC, RO]
  note: It shares its memory with the host's cores.
  detect: {names: [MI300A], units: 228, capability: "9.4"}
- name: MI308X
  base: MI300X
  matrix_tflops: {fp64: 29.1, fp32: 29.1, tf32: 116.3, bf16: 232.7, fp16: 232.7, fp8: 465.3, int8: 465.3}
  vector_tflops: {fp32: 29.1}
  unverified: [matrix_tflops, vector_tflops, links.network]
  derived: [memory_gb_per_s, links.node]
  sources: [RO]
  note: No data sheet was found. The peaks are those of 80 of the MI300X's compute units at 1,420 MHz.
  detect: {names: [MI308X, MI308X VF, MI308X OAM, MI308XHF], units: 80, capability: "9.4"}
- name: MI325X
  base: MI300X
  memory_gib: 256
  memory_gb_per_s: 6000
  derived: [matrix_tflops.fp64, matrix_tflops.fp32, matrix_tflops.bf16, matrix_tflops.fp16, matrix_tflops.fp8, matrix_tflops.int8]
  sources: [ML, TL, NET]
  detect: {names: [MI325X, MI325X VF, MI325 OAM], units: 304, capability: "9.4"}
- name: MI355X
  vendor: AMD
  matrix_tflops: {fp64: 78.6, fp32: 157.3, bf16: 2500, fp16: 2500, fp8: 5000, int8: 5000, fp4: 10000}
  vector_tflops: {fp32: 157.3}
  memory_gib: 288
  memory_gb_per_s: 8000
  links: [{name: node, devices: 8, gb_per_s: 538, mesh: true}, {name: network, gb_per_s: 50}]
  unverified: [matrix_tflops.fp64, matrix_tflops.fp32, vector_tflops.fp32, links.node, links.network]
  derived: [matrix_tflops.fp8, matrix_tflops.int8, matrix_tflops.fp4]
  sources: [TT, ML, TH]
  detect: {names: [MI355X, MI355X VF], units: 256, capability: "9.5"}
- name: MI350X
  base: MI355X
  matrix_tflops: {fp64: 72.1, fp32: 144.2, bf16: 2300, fp16: 2300, fp8: 4600, int8: 4600, fp4: 9200}
  vector_tflops: {fp32: 144.2}
  unverified: [matrix_tflops.fp64, matrix_tflops.fp32, vector_tflops.fp32, links.node, links.network]
  derived: [matrix_tflops.fp8, matrix_tflops.int8, matrix_tflops.fp4]
  note: An MI355X at a lower clock.
  detect: {names: [MI350X, MI350X VF], units: 256, capability: "9.5"}
- name: Atlas A2 376T
  aliases: [A2 376T, 376T, Ascend910B2, Ascend910B2C, 910B2]
  vendor: Huawei
  matrix_tflops: {fp32: 99.5, tf32: 176.95, bf16: 353.9, fp16: 353.9, int8: 752}
  vector_tflops: {fp32: 11, bf16: 22, fp16: 22}
  memory_gib: 64
  memory_gb_per_s: 1759
  links: [{name: node, devices: 8, gb_per_s: 196, mesh: true}, {name: network, gb_per_s: 25}]
  derived: [matrix_tflops.tf32]
  sources: [MS]
  note: >-
    The 16-bit peak is that of the cube cores; the 376 in the name adds the vector cores.
    tf32 stands for HF32, at half the 16-bit peak, as pipe counters show it.
  detect: {units: 24, mhz: 1800}
- name: Atlas A2 313T
  base: Atlas A2 376T
  aliases: [A2 313T, 313T, Ascend910B3, 910B3]
  matrix_tflops: {fp32: 83, tf32: 147.45, bf16: 294.9, fp16: 294.9, int8: 626}
  derived: [matrix_tflops.tf32]
  vector_tflops: {fp32: 9, bf16: 18, fp16: 18}
  note: The 16-bit peak is that of the cube cores. The 313 in the name adds the vector cores.
  detect: {units: 20, mhz: 1800}
- name: Atlas A2 280T
  base: Atlas A2 376T
  aliases: [A2 280T, 280T, Ascend910B4, Ascend910B4-1, 910B4]
  matrix_tflops: {fp32: 75, tf32: 122.9, bf16: 245.8, fp16: 245.8, int8: 560}
  derived: [matrix_tflops.tf32]
  vector_tflops: {fp32: 8, bf16: 16, fp16: 16}
  note: The 16-bit peak is that of the cube cores at 1500 MHz.
  detect: {units: 20, mhz: 1500}
- name: Atlas A2 280T PCIe
  base: Atlas A2 280T
  aliases: [A2 280T PCIe, 280T PCIe]
  memory_gib: 32
  memory_gb_per_s: 880
  links: [{name: node, devices: 8, gb_per_s: 64}]
- name: Atlas A3 752T
  base: Atlas A2 376T
  aliases: [A3 752T, 752T, Ascend910_9381, Ascend910_9382]
  links: []
  note: One of the module's two dies. No figures were found for its links.
- name: Atlas A3 560T
  base: Atlas A2 280T
  aliases: [A3 560T, 560T, Ascend910_9362, Ascend910_9363]
  links: []
  note: One of the module's two dies. No figures were found for its links.
- name: TPU v4
  aliases: [v4]
  vendor: Google
  matrix_tflops: {bf16: 275, int8: 275}
  vector_tflops: {fp32: 4.3}
  memory_gib: 32
  memory_gb_per_s: 1200
  links: [{name: node, devices: 4, gb_per_s: 45}, {name: slice, devices: 4096, gb_per_s: 45}]
  unverified: [vector_tflops]
  sources: [SB]
  note: &torus >-
    The link is one of the torus's; a ring that wraps round uses two, and a collective over several axes more.
    The vector peak is worked out from the lanes and an estimate of the clock.
  detect: {names: [TPU v4]}
- name: TPU v5e
  aliases: [v5e]
  vendor: Google
  matrix_tflops: {bf16: 197, int8: 394}
  vector_tflops: {fp32: 6.1}
  memory_gib: 16
  memory_gb_per_s: 810
  links: [{name: node, devices: 8, gb_per_s: 50}, {name: slice, devices: 256, gb_per_s: 50}]
  unverified: [vector_tflops]
  sources: [SB]
  note: *torus
  detect: {names: [TPU v5 Lite, TPU v5e]}
- name: TPU v5p
  aliases: [v5p]
  vendor: Google
  matrix_tflops: {bf16: 459, int8: 918}
  vector_tflops: {fp32: 14.3}
  memory_gib: 96
  memory_gb_per_s: 2800
  links: [{name: node, devices: 4, gb_per_s: 100}, {name: slice, devices: 8960, gb_per_s: 100}]
  unverified: [vector_tflops]
  sources: [SB]
  note: *torus
  detect: {names: [TPU v5, TPU v5p]}
- name: TPU v6e
  aliases: [v6e, Trillium]
  vendor: Google
  matrix_tflops: {bf16: 920, int8: 1840}
  vector_tflops: {fp32: 7.2}
  memory_gib: 32
  memory_gb_per_s: 1600
  links: [{name: node, devices: 8, gb_per_s: 100}, {name: slice, devices: 256, gb_per_s: 100}]
  unverified: [vector_tflops]
  sources: [SB]
  note: *torus
  detect: {names: [TPU v6 Lite, TPU v6e]}
