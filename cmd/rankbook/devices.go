package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis/device"
)

func newDevicesCommand() *cobra.Command {
	var asJSON, asYAML bool
	cmd := &cobra.Command{
		Use:   "devices [NAME or FILE]...",
		Short: "List the device profiles, or show one",
		Long: `List the built-in device profiles. With a name, show all its figures and their
sources; with a device file, check it and show what it says. With several, compare them.`,
		Example: `  rankbook devices
  rankbook devices h100
  rankbook devices H100 MI300X B200
  rankbook devices H100 --yaml > mine.yaml    # edit it, then pass --device mine.yaml`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if asYAML && len(names) != 1 {
				return usagef("--yaml prints one device; name it, as in 'rankbook devices H100 --yaml'")
			}
			var profiles []*device.Profile
			for _, name := range names {
				p, err := device.Lookup(name)
				if err != nil {
					return err
				}
				profiles = append(profiles, p)
			}
			if len(names) == 0 {
				profiles = device.All()
			}
			out := cmd.OutOrStdout()
			var err error
			switch {
			case asYAML:
				_, err = out.Write(profiles[0].YAML())
			case asJSON:
				encoder := json.NewEncoder(out)
				encoder.SetIndent("", "  ")
				err = encoder.Encode(struct {
					Schema  int               `json:"schema"`
					Devices []*device.Profile `json:"devices"`
				}{1, profiles})
			case len(names) == 1:
				t := profiles[0].Table()
				_, err = fmt.Fprintln(out, t.Text(t.Len()))
			default:
				_, err = fmt.Fprintln(out, device.Table(profiles).Text(len(profiles)))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every figure as JSON")
	cmd.Flags().BoolVar(&asYAML, "yaml", false, "print one device as a file to edit")
	cmd.MarkFlagsMutuallyExclusive("json", "yaml")
	return cmd
}
