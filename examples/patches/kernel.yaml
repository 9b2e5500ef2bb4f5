machine:
  sysctls:
    vm.max_map_count: 262144
