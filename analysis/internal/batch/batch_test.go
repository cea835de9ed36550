package batch

import "testing"

func TestParse(t *testing.T) {
	for name, want := range map[string]Batch{
		"step[DECODE bs=32]":                                    {Decode, 32, 32, 0},
		"step[DECODE bs=2 g_sqsq=2 g_sqsk=30 g_sk=30]":          {Decode, 2, 2, 30},
		"step[EXTEND bs=15 toks=15360]":                         {Prefill, 15, 15360, 0},
		"step[MIXED bs=2 c=1 g=1 c_sq=5 c_sk=8 g_sq=1 g_sk=12]": {Mixed, 2, 6, 20},
		"step[MIXED bs=2]":                                      {Mixed, 2, 0, 0},
		"step[TARGET_VERIFY bs=4]":                              {Decode, 4, 0, 0},
		"step[NEWFANGLED bs=4]":                                 {Other, 4, 0, 0},
		"step[DECODE bs=-3]":                                    {Decode, 0, 0, 0},
		"step[DRAFT_EXTEND bs=4]":                               {},
		"step[3]":                                               {},
		"execute_8192_context_9(sq8155sk8430sqsq1sqsk2)_generation_37(sq37sk34489sqsq37sqsk3)": {Mixed, 46, 8192, 42919},
		"execute_context_1(888_788544)_generation_0(0)":                                        {Prefill, 1, 888, 0},
		"execute_context_0(0)_generation_7(7)":                                                 {Decode, 7, 7, 0},
		"execute_context_0(0)_generation_0(0)":                                                 {Kind: Idle},
		"execute_context_1[x]_generation_2[y]":                                                 {Kind: Other},
		"execute_model":                                                                        {},
	} {
		if got := Parse(name); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
