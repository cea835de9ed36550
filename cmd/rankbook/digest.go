package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/internal/text"
)

func newDigestCommand() *cobra.Command {
	var in input
	var dir string
	var part shard
	var local, prune bool
	var forLater []*pflag.Flag
	cmd := &cobra.Command{
		Use:   "digest PATH... -o DIR",
		Short: "Reduce traces to compact per-rank Parquet files",
		Long: `Write one Parquet digest for each rank. Every command takes the digests in place
of the traces, reads them many times faster and gives the same figures. DuckDB
and pandas read them too.

Digests that are up to date are skipped, so a run that was killed can simply be
repeated. Under srun or in a Slurm job array, each task takes its share of the
ranks; elsewhere, say which share with --shard.`,
		Example: `  rankbook digest traces/ -o digests/
  srun rankbook digest /shared/traces -o /shared/digests
  srun --ntasks-per-node 1 rankbook digest --local /scratch/traces -o /shared/digests
  rankbook digest traces/ -o digests/ --shard 3/16`,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if dir == "" {
				return usagef("give the folder for the digests with -o")
			}
			if in.demo {
				paths = []string{load.DemoPath}
			}
			if !cmd.Flags().Changed("shard") {
				if part, err = slurmShard(os.Getenv, onTerminal, local); err != nil {
					return usagef("%v; say which share to take with --shard I/N", err)
				}
			}
			for _, flag := range forLater {
				if flag.Changed {
					fmt.Fprintf(cmd.ErrOrStderr(), "note: --%s does not change a digest; give it to the command that reads the digests\n", flag.Name)
				}
			}
			o := in.options
			limitMemory(cmd, o.Memory)
			var done load.DigestSummary
			err = withProgress(cmd, func(ctx context.Context) (err error) {
				done, err = load.Digest(ctx, dir, paths, load.DigestOptions{
					Shard: part.index, Shards: part.count, Local: local, Prune: prune, Ranks: o.Ranks, Jobs: o.Jobs, Memory: o.Memory, Strict: o.Strict,
				})
				return err
			})
			if err != nil {
				return err
			}
			printWarnings(cmd.ErrOrStderr(), done.Warnings)
			who := ""
			if part.count > 1 {
				who = "shard " + part.String() + ": "
			}
			removed := ""
			if prune {
				removed = text.Integer(int64(done.Removed)) + " removed, "
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s%s written, %s up to date, %s%s in %s\n", who,
				text.Plural(done.Written, "digest"), text.Integer(int64(done.Current)), removed, text.Bytes(float64(done.Bytes)), text.Clean(dir))
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&dir, "output", "o", "", "the `DIR` to write to")
	flags.Var(&part, "shard", "take only share I of N, counting from 0 (default: from Slurm, or all)")
	flags.BoolVar(&local, "local", false, "PATH is on each node's own disk: take all of it, shared only among this node's tasks")
	flags.BoolVar(&prune, "prune", false, "remove the digests whose traces are gone (default: warn of them)")
	in.declare(cmd)
	// A script may give every command the same flags, so those of the analysis are taken too.
	flags.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"output", "shard", "local", "prune", "demo", "ranks", "strict", "jobs", "memory"}, flag.Name) {
			flag.Hidden, forLater = true, append(forLater, flag)
		}
	})
	_ = cmd.MarkFlagDirname("output") // fails only for a flag that is not there
	return cmd
}
