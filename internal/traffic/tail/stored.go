package tail

// PlaceV1 is a place as version 1 of the memos of log stores it.
type PlaceV1 struct {
	File struct {
		identity
		mark
		Since  int64 `json:"since"`
		Looked int64 `json:"looked"`
	} `json:"file"`
	Cursor string `json:"cursor"`
}

// In returns the same place in today's form.
func (p PlaceV1) In(log Log) Place {
	place := Place{Cursor: p.Cursor, Since: p.File.Since, Looked: p.File.Looked}
	if p.File.Inode != 0 {
		place.Files = []position{{Path: log.Path, Real: realPath(log.Path), identity: p.File.identity, mark: p.File.mark}}
	}
	return place
}
