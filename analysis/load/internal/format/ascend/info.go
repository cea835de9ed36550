package ascend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/laxjson"
	"github.com/rankbook/rankbook/internal/text"
)

// maxSmallJSON bounds the files that are read whole.
const maxSmallJSON = 256 << 20

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.MatchCaseInsensitiveNames(true))

func readJSON(ctx context.Context, f *input.File, into any) error {
	data, err := f.ReadAll(ctx, maxSmallJSON)
	if err == nil {
		err = json.UnmarshalRead(laxjson.Repair(bytes.NewReader(data)), into, lenient)
	}
	return damaged(err)
}

func damaged(err error) error {
	syntax, invalid := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errLongValue): // without the decoder's own words round it
		return errLongValue
	case invalid && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, input.ErrLimit): // without the path to the value, which can be pages long
		err = fmt.Errorf("%w, near byte %s", syntax.Err, text.Integer(syntax.ByteOffset))
	}
	return input.Damaged(err)
}

// number is a JSON number, which some versions write as a string. It is empty for anything else.
type number string

func (n *number) UnmarshalJSON(data []byte) error {
	*n = number(strings.TrimSpace(strings.Trim(string(data), `"`)))
	return nil
}

func (n number) float() float64 {
	v, err := strconv.ParseFloat(string(n), 64)
	if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
		return 0
	}
	return v
}

// count returns a rank or a size, or None.
func (n number) count() int {
	v, err := strconv.ParseFloat(string(n), 64)
	if err != nil || v < 0 || v > math.MaxInt32 || v != math.Trunc(v) {
		return capture.None
	}
	return int(v)
}

// RankByName returns the rank in the name of the info file or the database, or None.
func (f *Files) RankByName() int {
	for _, file := range []*input.File{f[Info], f[Database]} {
		if file == nil {
			continue
		}
		for _, m := range [][]string{infoName.FindStringSubmatch(file.Base()), databaseName.FindStringSubmatch(file.Base())} {
			if m != nil && m[1] != "" {
				return number(m[1]).count()
			}
		}
	}
	return capture.None
}

func (rec *record) readInfo(ctx context.Context, f *input.File) error {
	var info struct {
		Rank   number `json:"rank_id"`
		Config struct {
			Common struct {
				WithStack number `json:"with_stack"`
			} `json:"common_config"`
		} `json:"config"`
	}
	if err := readJSON(ctx, f, &info); err != nil {
		return err
	}
	rec.setRank(info.Rank.count())
	rec.rank.WithStack = strings.EqualFold(string(info.Config.Common.WithStack), "true")
	return nil
}

func (rec *record) setRank(id int) {
	if rec.rank.ID == capture.None && id >= 0 {
		rec.rank.ID = id
	}
}

type distributedArgs struct {
	TP      number `json:"tensor_model_parallel_size"`
	CP      number `json:"context_parallel_size"`
	DP      number `json:"data_parallel_size"`
	PP      number `json:"pipeline_model_parallel_size"`
	EP      number `json:"expert_model_parallel_size"`
	Rank    number `json:"rank"`
	World   number `json:"world_size"`
	Order   number `json:"order"`
	PPFirst number `json:"use_tp_pp_dp_mapping"`
}

type groupInfo struct {
	Description string   `json:"group_name"`
	Members     []number `json:"global_ranks"`
}

func (rec *record) readMetadata(ctx context.Context, f *input.File) error {
	var metadata struct {
		Args      jsontext.Value       `json:"distributed_args"`
		Groups    map[string]groupInfo `json:"parallel_group_info"`
		Synthetic number               `json:"rankbook_synthetic"`
	}
	if err := readJSON(ctx, f, &metadata); err != nil {
		return err
	}
	rec.rank.Synthetic = strings.EqualFold(string(metadata.Synthetic), "true")
	if err := rec.declare(metadata.Args); err != nil {
		rec.warnf("%s: its distributed_args are damaged, and are left out", f.Name)
	}
	rec.addGroups(metadata.Groups)
	return nil
}

// declare takes the layout from distributed_args.
func (rec *record) declare(value []byte) error {
	if len(value) == 0 || rec.rank.Declared != nil {
		return nil
	}
	// Written with add_metadata and not add_metadata_json, it is JSON inside a string.
	if inner, err := jsontext.AppendUnquote(nil, value); err == nil {
		value = inner
	}
	var args distributedArgs
	if err := json.Unmarshal(value, &args, lenient); err != nil {
		return err
	}
	size := func(n number) int { return max(0, n.count()) }
	rec.setRank(args.Rank.count())
	rec.rank.World = size(args.World)
	d := capture.Declared{TP: size(args.TP), CP: size(args.CP), DP: size(args.DP), PP: size(args.PP), EP: size(args.EP)}
	if d == (capture.Declared{}) {
		return nil
	}
	if order := string(args.Order); strings.Contains(order, "-") {
		d.Order = order
	} else if strings.EqualFold(string(args.PPFirst), "true") {
		d.Order = "tp-cp-ep-pp-dp"
	}
	rec.rank.Declared = &d
	return nil
}

func (rec *record) addGroups(groups map[string]groupInfo) {
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		g := &rec.rank.Groups
		i := rec.groupNamed(name)
		info := groups[name]
		members := make([]int, 0, len(info.Members))
		for _, m := range info.Members {
			if id := m.count(); id >= 0 && id < input.MaxRanks {
				members = append(members, id)
			}
		}
		(*g)[i].Description = info.Description
		if len(members) > 0 {
			(*g)[i].Members, (*g)[i].Size, (*g)[i].Truncated = members, len(info.Members), len(members) < len(info.Members)
		}
		if info.Description == "default_group" && rec.rank.World == 0 {
			rec.rank.World = len(info.Members)
		}
	}
}
